/* What the servers of a shared store know of each other. Not for use inside a transaction. */
#pragma once

#include "server/store/store.h"

/* The connection. While there is none the socket is -1, and all else is ERR_UNREACHABLE. */
int peers_socket(const struct store *store);
MUST_USE int peers_connect(struct store *store, struct error *err);
void peers_disconnect(struct store *store);

/* Durably says that the server `id` has read the feed this far, and may answer for `period_ms`. */
MUST_USE int peers_renew(struct store *store, const char *id, int64_t position, int64_t period_ms,
                         struct error *err);

/* Says that it has read further. A crash may lose that, which only makes the others wait. */
MUST_USE int peers_report(struct store *store, const char *id, int64_t position, struct error *err);

/* Forgets it, and those whose period has ended. It must have stopped answering. */
MUST_USE int peers_leave(struct store *store, const char *id, struct error *err);

/* Lowers *position to that of the other server which is furthest behind and may still answer. */
MUST_USE int peers_find_slowest(struct store *store, const char *id, int64_t *position,
                                struct error *err);

/* Tells the servers that are connected now of runs and approvals whose callers are still there. */
MUST_USE int peers_tell_heard(struct store *store, const struct strings *ids, struct error *err);

struct peers_news {
    bool changed;  /* something was committed */
    bool reported; /* a server has read further, or has left */
    struct strings heard;
};

/* Adds what the others have said since the last call. It never waits, and works anywhere. */
MUST_USE int peers_listen(struct store *store, struct peers_news *news, struct error *err);
