/* The audit log in the store. Its records are numbered from 1, with no gap. */
#pragma once

#include "server/store/store.h"
#include "tokens/ledger.h"

/* Everything is borrowed. */
struct audit_row {
    int64_t sequence;
    int64_t at_s;
    const char *actor;
    const char *token; /* NULL for `system` */
    const char *event;
    const char *subject;  /* or NULL */
    const char *concerns; /* a token's id, or NULL */
    const char *hash;
    const char *detail; /* a JSON object */

    /* Only from a range that asks for tokens, and NULL where there is none. */
    const char *concerned_actor;
    const char *concerned_lineage; /* ids from the root down, each followed by a space */
    const char *own_lineage;
};

MUST_USE int store_add_audit(struct store *store, const struct audit_row *row, struct error *err);

/* Each gives 0, or the zero mark, for an empty log. */
MUST_USE int store_first_audit(struct store *store, int64_t *out, struct error *err);
MUST_USE int store_last_audit(struct store *store, struct ledger_mark *out, struct error *err);

struct audit_range {
    int64_t first;
    int64_t last;
    bool newest_first;
    bool with_tokens;
};

/* Until `visit` gives false. */
MUST_USE int store_list_audit(struct store *store, struct audit_range range,
                              bool (*visit)(void *context, const struct audit_row *row),
                              void *context, struct error *err);
