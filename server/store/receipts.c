/* Receipts, by commit and by token. */
#include "server/store/sql.h"

int store_add_receipt(struct store *store, const struct receipt_row *row, struct error *err)
{
    int64_t number = 0;
    SELECT(query, store,
           "INSERT INTO receipts (repo, branch, actor, text) VALUES (?, ?, ?, ?) RETURNING number",
           TEXT(row->repo), TEXT(row->branch), TEXT(row->actor), TEXT(row->text));
    if (query_only_integer(&query, "receipt", &number, err) < 0)
        return -1;
    for (size_t i = 0; i < row->commits->count; i++)
        if (WRITE(store, err, "INSERT INTO receipt_commits VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                  TEXT(row->commits->items[i]), INTEGER(number), INTEGER((int64_t)i)) < 0)
            return -1;
    for (size_t i = 0; i < row->lineage->count; i++)
        if (WRITE(store, err, "INSERT INTO receipt_tokens VALUES (?, ?) ON CONFLICT DO NOTHING",
                  TEXT(row->lineage->items[i]), INTEGER(number)) < 0)
            return -1;
    return 0;
}

int store_get_receipt(struct store *store, const char *commit_id, const char *repo, char **out,
                      struct error *err)
{
    SELECT(query, store,
           "SELECT text FROM receipt_commits JOIN receipts ON number = receipt"
           " WHERE commit_id = ?1 AND (?2 IS NULL OR repo = ?2) ORDER BY receipt LIMIT 1",
           TEXT(commit_id), TEXT(repo));
    return query_first_text(&query, "receipt", out, err);
}

int store_list_published(struct store *store, const char *token,
                         bool (*visit)(void *context, const struct published_row *row),
                         void *context, struct error *err)
{
    SELECT(query, store,
           "SELECT commit_id, repo, branch, actor FROM receipt_tokens"
           " JOIN receipt_commits USING (receipt) JOIN receipts ON number = receipt"
           " WHERE token = ? ORDER BY receipt, place",
           TEXT(token));
    int found;
    while ((found = query_next(&query, err)) > 0) {
        struct published_row row = {query_text(&query, 0), query_text(&query, 1),
                                    query_text(&query, 2), query_text(&query, 3)};
        if (!visit(context, &row))
            return 0;
    }
    return found;
}
