/* A token in memory, linked to its parent. It is dead if it or any ancestor is. */
#pragma once

#include "policy/decide/chain.h"
#include "server/state/record.h"
#include "server/state/table.h"

struct entry {
    struct token_row row;
    struct entry *parent;
    struct record *_Atomic record; /* parsed on first use, which keeps a restart quick */
    _Atomic bool in_use;           /* since the last entry_close_if_idle */
    bool is_unsaved;               /* the store lacks its `row.revoked` */
    struct table_link by_id;
    struct table_link by_digest;
};

enum token_state { TOKEN_REVOKED, TOKEN_EXPIRED, TOKEN_LIVE };

enum token_state entry_state(const struct entry *entry, int64_t now_s);

/* The entry or its nearest ancestor that was itself revoked, or NULL. */
const struct entry *entry_first_revoked(const struct entry *entry);

/* The earliest expiry in its chain. */
int64_t entry_expiry(const struct entry *entry);

/* ERR_REVOKED or ERR_EXPIRED, naming the token at fault. */
MUST_USE int entry_require_live(const struct entry *entry, int64_t now_s, struct error *err);

/* Whether it is the token `id` or a descendant of that. */
bool entry_within(const struct entry *entry, const char *id);

/* Makes `record` usable in the entry and its ancestors. Readers may call it at the same time. */
MUST_USE int entry_open(struct entry *entry, struct error *err);

/* Parses a copy of its record, and leaves it as it is. *out must be zero. */
MUST_USE int entry_read_record(const struct entry *entry, struct record *out, struct error *err);

/* Frees the parsed record unless it was opened since the last call. Needs the entry to itself. */
void entry_close_if_idle(struct entry *entry);

/* Needs an open entry. */
void entry_chain(const struct entry *entry, struct chain *out);

/* Takes the contents of a newer row for the same token. Needs the entry to itself. */
void entry_update(struct entry *entry, struct token_row *row);

/* Frees one entry, and not its parent. */
void entry_free(struct entry *entry);

/* An open copy of a token and its ancestors, dead or alive, as the transaction sees them. */
MUST_USE int entry_fetch(struct store *store, const char *id, struct entry **out,
                         struct error *err);

/* The same, but its ancestors have only their rows until entry_open. */
MUST_USE int entry_fetch_shallow(struct store *store, const char *id, struct entry **out,
                                 struct error *err);

void entry_free_fetched(struct entry **entry);
