/* Tokens, and the keys that make minting idempotent. */
#include <stdlib.h>

#include "server/store/sql.h"

struct token_row token_of(const struct query *query)
{
    return (struct token_row){
        .number = query_integer(query, 0),
        .id = query_copy(query, 1),
        .parent = query_copy(query, 2),
        .actor = query_copy(query, 3),
        .record = query_copy(query, 4),
        .digest = query_copy(query, 5),
        .revoked = query_copy(query, 6),
        .expires_s = query_integer(query, 7),
        .revision = query_integer(query, 8),
        .runs_used = query_integer(query, 9),
        .children_used = query_integer(query, 10),
        .owns_paths = query_integer(query, 11) != 0,
        .requests_used = query_integer(query, 12),
    };
}

int store_add_token(struct store *store, const struct token_row *row, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO tokens (id, parent, actor, record, digest, expires_at, owns_paths,"
                 " lineage) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7,"
                 " coalesce((SELECT lineage FROM tokens WHERE id = ?2), '') || ?1 || ' ')",
                 TEXT(row->id), TEXT(row->parent), TEXT(row->actor), TEXT(row->record),
                 TEXT(row->digest), INTEGER(row->expires_s), INTEGER(row->owns_paths));
}

int store_get_token(struct store *store, const char *id, struct token_row *out, struct error *err)
{
    SELECT(query, store, TOKENS " WHERE id = ?", TEXT(id));
    if (query_first(&query, "token", err) < 0)
        return -1;
    *out = token_of(&query);
    return 0;
}

int store_list_tokens(struct store *store, const struct token_filter *filter, struct strings *out,
                      struct error *err)
{
    SELECT(query, store,
           "SELECT id FROM tokens WHERE number > ?1 AND (?2 IS NULL OR actor = ?2)"
           " AND (?3 IS NULL OR lineage LIKE '%' || ?3 || ' %') ORDER BY number LIMIT ?4",
           INTEGER(filter->after_number), TEXT(filter->actor), TEXT(filter->below),
           INTEGER(filter->limit));
    int found;
    while ((found = query_next(&query, err)) > 0)
        strings_add(out, query_text(&query, 0));
    return found;
}

int store_amend_token(struct store *store, const struct token_row *row, struct error *err)
{
    return WRITE(store, err,
                 "UPDATE tokens SET record = ?, digest = ?, expires_at = ?,"
                 " revision = revision + 1 WHERE id = ?",
                 TEXT(row->record), TEXT(row->digest), INTEGER(row->expires_s), TEXT(row->id));
}

int store_revoke_token(struct store *store, const char *id, const char *why, struct error *err)
{
    /* A damaged index would find no row, and that must not pass for a revocation. */
    SELECT(query, store,
           "UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE id = ? RETURNING number",
           TEXT(why), TEXT(id));
    int64_t number = 0;
    if (query_only_integer(&query, "token", &number, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND
               ? error_set(err, ERR_SYSTEM, "the database is damaged: it has no token %s", id)
               : -1;
}

int store_expire_tokens(struct store *store, int64_t now_s, int64_t through_s, struct error *err)
{
    return WRITE(store, err,
                 "UPDATE tokens SET expires_at = ?1 WHERE expires_at > ?1 AND expires_at <= ?2",
                 INTEGER(now_s), INTEGER(through_s));
}

#define COUNT_RUN "UPDATE tokens SET runs_used = runs_used + 1 WHERE id = ?"
#define COUNT_CHILDREN "UPDATE tokens SET children_used = children_used + ? WHERE id = ?"

/* RETURNING costs SQLite a temporary table, so it is left out when nobody wants the total. */
int store_count_run(struct store *store, const char *id, int64_t *total, struct error *err)
{
    if (!total)
        return WRITE(store, err, COUNT_RUN, TEXT(id));
    SELECT(query, store, COUNT_RUN " RETURNING runs_used", TEXT(id));
    return query_only_integer(&query, "token", total, err);
}

/* With no budget to hold, the row is written once at the commit, however many mints that saves. */
int store_count_child(struct store *store, const char *id, int64_t *total, struct error *err)
{
    if (!total) {
        strings_add(&store->uncounted_parents, id);
        return 0;
    }
    SELECT(query, store, COUNT_CHILDREN " RETURNING children_used", INTEGER(1), TEXT(id));
    return query_only_integer(&query, "token", total, err);
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

int store_save_child_counts(struct store *store, struct error *err)
{
    CLEANUP(strings_done) struct strings ids = store->uncounted_parents;
    store->uncounted_parents = (struct strings){0};
    if (ids.count > 1)
        qsort(ids.items, ids.count, sizeof(*ids.items), compare_ids);
    for (size_t first = 0, end = 0; first < ids.count; first = end) {
        while (end < ids.count && strcmp(ids.items[end], ids.items[first]) == 0)
            end++;
        if (WRITE(store, err, COUNT_CHILDREN, INTEGER((int64_t)(end - first)),
                  TEXT(ids.items[first])) < 0)
            return -1;
    }
    return 0;
}

int store_count_request(struct store *store, const char *id, int64_t *total, struct error *err)
{
    SELECT(
        query, store,
        "UPDATE tokens SET requests_used = requests_used + 1 WHERE id = ? RETURNING requests_used",
        TEXT(id));
    return query_only_integer(&query, "token", total, err);
}

int store_raise_counts(struct store *store, const struct token_row *row, struct error *err)
{
    if (WRITE(store, err, "UPDATE tokens SET runs_used = ?1 WHERE id = ?2 AND runs_used < ?1",
              INTEGER(row->runs_used), TEXT(row->id)) < 0 ||
        WRITE(store, err,
              "UPDATE tokens SET requests_used = ?1 WHERE id = ?2 AND requests_used < ?1",
              INTEGER(row->requests_used), TEXT(row->id)) < 0)
        return -1;
    return WRITE(store, err,
                 "UPDATE tokens SET children_used = ?1 WHERE id = ?2 AND children_used < ?1",
                 INTEGER(row->children_used), TEXT(row->id));
}

int store_add_mint_key(struct store *store, const char *caller, const char *key, const char *body,
                       const char *token, struct error *err)
{
    return WRITE(store, err, "INSERT INTO mint_keys VALUES (?, ?, ?, ?)", TEXT(caller), TEXT(key),
                 TEXT(body), TEXT(token));
}

int store_get_mint_key(struct store *store, const char *caller, const char *key, char **body,
                       char **token, struct error *err)
{
    SELECT(query, store, "SELECT body, token FROM mint_keys WHERE caller = ? AND key = ?",
           TEXT(caller), TEXT(key));
    if (query_first_text(&query, "key", body, err) < 0)
        return -1;
    *token = query_copy(&query, 1);
    return 0;
}
