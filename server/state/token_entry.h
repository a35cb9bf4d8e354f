/* A token in memory, linked to its parent. It is dead if it or any ancestor is. */
#pragma once

#include "policy/decide/chain.h"
#include "server/state/table.h"
#include "server/state/token_record.h"

struct token_entry {
    struct token_row row;
    struct token_entry *parent;
    struct token_record *_Atomic record; /* parsed on first use, which keeps a restart quick */
    _Atomic bool in_use;                 /* since the last token_entry_close_if_idle */
    bool is_unsaved;                     /* the store lacks its `row.revoked` */
    struct table_link by_id;
    struct table_link by_digest;
};

enum token_state { TOKEN_REVOKED, TOKEN_EXPIRED, TOKEN_LIVE };

enum token_state token_entry_state(const struct token_entry *entry, int64_t now_s);

/* The entry or its nearest ancestor that was itself revoked, or NULL. */
const struct token_entry *token_entry_first_revoked(const struct token_entry *entry);

/* The earliest expiry in its chain. */
int64_t token_entry_expiry(const struct token_entry *entry);

/* ERR_REVOKED or ERR_EXPIRED, naming the token at fault. */
MUST_USE int token_entry_require_live(const struct token_entry *entry, int64_t now_s,
                                      struct error *err);

/* Whether it is the token `id` or a descendant of that. */
bool token_entry_within(const struct token_entry *entry, const char *id);

/* Makes `record` usable in the entry and its ancestors. Readers may call it at the same time. */
MUST_USE int token_entry_open(struct token_entry *entry, struct error *err);

/* Parses a copy of its record, and leaves it as it is. *out must be zero. */
MUST_USE int token_entry_read_record(const struct token_entry *entry, struct token_record *out,
                                     struct error *err);

/* Frees the parsed record unless it was opened since the last call. Needs the entry to itself. */
void token_entry_close_if_idle(struct token_entry *entry);

/* Needs an open entry. */
void token_entry_chain(const struct token_entry *entry, struct chain *out);

/* Takes the contents of a newer row for the same token. Needs the entry to itself. */
void token_entry_update(struct token_entry *entry, struct token_row *row);

/* Frees one entry, and not its parent. */
void token_entry_free(struct token_entry *entry);

/* An open copy of a token and its ancestors, dead or alive, as the transaction sees them. */
MUST_USE int token_entry_fetch(struct store *store, const char *id, struct token_entry **out,
                               struct error *err);

/* The same, but its ancestors have only their rows until token_entry_open. */
MUST_USE int token_entry_fetch_shallow(struct store *store, const char *id,
                                       struct token_entry **out, struct error *err);

void token_entry_free_fetched(struct token_entry **entry);
