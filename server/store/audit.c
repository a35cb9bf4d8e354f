#include "server/store/audit.h"

#include <stdio.h>

#include "server/store/sql.h"

#define IF_ASKED(column, id) \
    "CASE WHEN ?3 = 1 THEN (SELECT tokens." column " FROM tokens WHERE id = audit." id ") END"
#define RANGE                                                                                      \
    "SELECT sequence, at, actor, token, event, subject, concerns, hash, detail, " IF_ASKED(        \
        "actor",                                                                                   \
        "concerns") ", " IF_ASKED("lineage",                                                       \
                                  "concerns") ", " IF_ASKED("lineage",                             \
                                                            "token") " FROM audit WHERE sequence " \
                                                                     "BETWEEN ?1 AND ?2 ORDER BY " \
                                                                     "sequence"

int store_add_audit(struct store *store, const struct audit_row *row, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO audit (sequence, at, actor, token, event, subject, concerns, hash,"
                 " detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 INTEGER(row->sequence), INTEGER(row->at_s), TEXT(row->actor), TEXT(row->token),
                 TEXT(row->event), TEXT(row->subject), TEXT(row->concerns), TEXT(row->hash),
                 TEXT(row->detail));
}

int store_first_audit(struct store *store, int64_t *out, struct error *err)
{
    SELECT(query, store, "SELECT coalesce(min(sequence), 0) FROM audit");
    return query_only_integer(&query, "record", out, err);
}

int store_last_audit(struct store *store, struct ledger_mark *out, struct error *err)
{
    SELECT(query, store, "SELECT sequence, hash FROM audit ORDER BY sequence DESC LIMIT 1");
    int found = query_next(&query, err);
    *out = (struct ledger_mark){.sequence = found > 0 ? query_integer(&query, 0) : 0};
    if (found > 0)
        snprintf(out->hash, sizeof(out->hash), "%s", query_text(&query, 1));
    return found < 0 ? -1 : 0;
}

int store_list_audit(struct store *store, struct audit_range range,
                     bool (*visit)(void *context, const struct audit_row *row), void *context,
                     struct error *err)
{
    SELECT(query, store, RANGE, INTEGER(range.first), INTEGER(range.last),
           INTEGER(range.with_tokens));
    if (range.newest_first)
        query.sql = RANGE " DESC";
    int found;
    while ((found = query_next(&query, err)) > 0) {
        struct audit_row row = {
            query_integer(&query, 0), query_integer(&query, 1), query_text(&query, 2),
            query_text(&query, 3),    query_text(&query, 4),    query_text(&query, 5),
            query_text(&query, 6),    query_text(&query, 7),    query_text(&query, 8),
            query_text(&query, 9),    query_text(&query, 10),   query_text(&query, 11),
        };
        if (!visit(context, &row))
            return 0;
    }
    return found;
}
