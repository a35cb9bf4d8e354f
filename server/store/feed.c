/* The change feed. */
#include <string.h>

#include "server/store/sql.h"

#define ITEMS "SELECT kind, name, record FROM items"

static int deliver_tokens(struct query *query, const struct store_follower *follower,
                          struct error *err)
{
    int found;
    while ((found = query_next(query, err)) > 0) {
        CLEANUP(token_row_done) struct token_row row = token_of(query);
        if (follower->token(follower->context, &row, err) < 0)
            return -1;
    }
    return found;
}

static int deliver_runs(struct query *query, const struct store_follower *follower,
                        struct error *err)
{
    int found;
    while ((found = query_next(query, err)) > 0) {
        CLEANUP(run_row_done) struct run_row row = run_of(query);
        if (follower->run(follower->context, &row, err) < 0)
            return -1;
    }
    return found;
}

static int deliver_approvals(struct query *query, const struct store_follower *follower,
                             struct error *err)
{
    int found;
    while ((found = query_next(query, err)) > 0) {
        CLEANUP(approval_row_done) struct approval_row row = approval_of(query);
        if (follower->approval(follower->context, &row, err) < 0)
            return -1;
    }
    return found;
}

static int deliver_items(struct query *query, const struct store_follower *follower,
                         struct error *err)
{
    int found;
    while ((found = query_next(query, err)) > 0) {
        struct item_row row = {query_text(query, 0), query_text(query, 1), query_text(query, 2)};
        if (follower->item(follower->context, &row, err) < 0)
            return -1;
    }
    return found;
}

static int deliver_policy(struct store *store, const struct store_follower *follower,
                          struct error *err)
{
    SELECT(query, store, "SELECT version, document FROM policies ORDER BY version DESC LIMIT 1");
    if (query_first(&query, "policy", err) < 0)
        return -1;
    CLEANUP(policy_row_done)
    struct policy_row row = {query_integer(&query, 0), query_copy(&query, 1)};
    return follower->policy(follower->context, &row, err);
}

static int deliver(struct store *store, const char *kind, const char *id,
                   const struct store_follower *follower, struct error *err)
{
    if (strcmp(kind, "token") == 0) {
        SELECT(token, store, TOKENS " WHERE id = ?", TEXT(id));
        return deliver_tokens(&token, follower, err);
    }
    if (strcmp(kind, "run") == 0) {
        SELECT(run, store, RUNS " WHERE id = ?", TEXT(id));
        return deliver_runs(&run, follower, err);
    }
    if (strcmp(kind, "approval") == 0) {
        SELECT(approval, store, APPROVALS " WHERE id = ?", TEXT(id));
        return deliver_approvals(&approval, follower, err);
    }
    if (strcmp(kind, "item") == 0) {
        SELECT(item, store, ITEMS " WHERE number = CAST(? AS BIGINT)", TEXT(id));
        return deliver_items(&item, follower, err);
    }
    return deliver_policy(store, follower, err);
}

int store_load(struct store *store, int64_t now_s, const struct store_follower *follower,
               int64_t *position, struct error *err)
{
    SELECT(end, store, "SELECT coalesce(max(position), 0) FROM feed");
    SELECT(tokens, store, TOKENS " WHERE expires_at > ? ORDER BY number", INTEGER(now_s));
    SELECT(runs, store, RUNS " WHERE phase < 2 ORDER BY number");
    SELECT(approvals, store, APPROVALS " WHERE state < 2 ORDER BY number");
    SELECT(items, store, ITEMS " WHERE record IS NOT NULL ORDER BY number");
    if (query_only_integer(&end, "feed", position, err) < 0 ||
        deliver_policy(store, follower, err) < 0 || deliver_items(&items, follower, err) < 0 ||
        deliver_tokens(&tokens, follower, err) < 0 ||
        deliver_approvals(&approvals, follower, err) < 0)
        return -1;
    return deliver_runs(&runs, follower, err);
}

int store_follow(struct store *store, const struct store_follower *follower, int64_t *position,
                 struct error *err)
{
    SELECT(query, store,
           "SELECT position, kind, subject FROM feed WHERE position > ? ORDER BY position",
           INTEGER(*position));
    int found;
    while ((found = query_next(&query, err)) > 0) {
        if (deliver(store, query_text(&query, 1), query_text(&query, 2), follower, err) < 0)
            return -1;
        *position = query_integer(&query, 0);
        store->followed = *position;
    }
    return found;
}
