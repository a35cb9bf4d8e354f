#include "server/store/decisions.h"

#include "server/store/sql.h"

#define TRIM_MAX_ROWS 4096

int store_put_decision(struct store *store, const struct decision_row *row, struct error *err)
{
    return WRITE(
        store, err,
        "INSERT INTO decisions (name, at, actor, token, record)"
        " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name) DO UPDATE SET at = ?2, token = ?4",
        TEXT(row->name), INTEGER(row->at_s), TEXT(row->actor), TEXT(row->token), TEXT(row->record));
}

int store_trim_decisions_of(struct store *store, const char *actor, struct error *err)
{
    return WRITE(store, err,
                 "DELETE FROM decisions WHERE number IN (SELECT number FROM decisions"
                 " WHERE actor = ? ORDER BY at DESC, number DESC LIMIT ? OFFSET ?)",
                 TEXT(actor), INTEGER(TRIM_MAX_ROWS), INTEGER(DECISIONS_MAX_FOR_ACTOR));
}

int store_trim_decisions(struct store *store, int64_t now_s, struct error *err)
{
    if (WRITE(store, err,
              "DELETE FROM decisions WHERE number IN (SELECT number FROM decisions"
              " WHERE at < ? LIMIT ?)",
              INTEGER(now_s - DECISIONS_KEPT_S), INTEGER(TRIM_MAX_ROWS)) < 0)
        return -1;
    return WRITE(store, err,
                 "DELETE FROM decisions WHERE number IN (SELECT number FROM decisions"
                 " ORDER BY at DESC, number DESC LIMIT ? OFFSET ?)",
                 INTEGER(TRIM_MAX_ROWS), INTEGER(DECISIONS_MAX));
}

int store_list_decisions(struct store *store, int64_t after, int64_t limit,
                         void (*visit)(void *context, const struct decision_row *row),
                         void *context, struct error *err)
{
    SELECT(query, store,
           "SELECT number, name, at, actor, token, record FROM decisions WHERE number > ?"
           " ORDER BY number LIMIT ?",
           INTEGER(after), INTEGER(limit));
    int found;
    while ((found = query_next(&query, err)) > 0)
        visit(context, &(struct decision_row){query_integer(&query, 0), query_text(&query, 1),
                                              query_integer(&query, 2), query_text(&query, 3),
                                              query_text(&query, 4), query_text(&query, 5)});
    return found;
}
