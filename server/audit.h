/* The audit log. A record is written in the same transaction as the change that it tells of. */
#pragma once

#include "base/json.h"
#include "server/store/store.h"

/* Who makes a change, and when. */
struct author {
    const char *actor;
    const char *token; /* NULL for the server itself */
    int64_t now_s;
};

struct author author_system(void);

/* Takes the reference to `detail`, an object or NULL, and abridges it. */
MUST_USE int audit_write(struct store *store, const struct author *author, const char *event,
                         const char *subject, json_t *detail, struct error *err);
