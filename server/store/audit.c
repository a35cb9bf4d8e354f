/* The audit log. */
#include "server/store/sql.h"

int store_add_audit(struct store *store, const struct audit_row *row, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO audit (at, actor, token, event, subject, detail)"
                 " VALUES (?, ?, ?, ?, ?, ?)",
                 INTEGER(row->at_s), TEXT(row->actor), TEXT(row->token), TEXT(row->event),
                 TEXT(row->subject), TEXT(row->detail));
}

int store_list_audit(struct store *store, int64_t after,
                     bool (*visit)(void *context, const struct audit_row *row), void *context,
                     struct error *err)
{
    SELECT(query, store,
           "SELECT sequence, at, actor, token, event, subject, detail FROM audit"
           " WHERE sequence > ? ORDER BY sequence",
           INTEGER(after));
    int found;
    while ((found = query_next(&query, err)) > 0) {
        struct audit_row row = {
            query_integer(&query, 0), query_integer(&query, 1), query_text(&query, 2),
            query_text(&query, 3),    query_text(&query, 4),    query_text(&query, 5),
            query_text(&query, 6),
        };
        if (!visit(context, &row))
            return 0;
    }
    return found;
}
