/* The change feed. */
#include <string.h>

#include "server/store/feed_mark.h"
#include "server/store/sql.h"

#define ITEMS "SELECT kind, name, record FROM items"

/* Only damage leaves such a column NULL. */
static int lacks_text(const char *table, struct error *err)
{
    return error_set(err, ERR_SYSTEM, "the database is damaged: one of its %s is blank", table);
}

static int deliver_tokens(struct query *query, const struct store_follower *follower,
                          struct error *err)
{
    int found;
    while ((found = query_next(query, err)) > 0) {
        CLEANUP(token_row_done) struct token_row row = token_of(query);
        if (!row.id || !row.actor || !row.record || !row.digest)
            return lacks_text("tokens", err);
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
        if (!row.id || !row.record)
            return lacks_text("runs", err);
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
        if (!row.id || !row.record)
            return lacks_text("approvals", err);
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
        if (!row.kind || !row.name)
            return lacks_text("items", err);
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
    return row.document ? follower->policy(follower->context, &row, err)
                        : lacks_text("policies", err);
}

/* Tokens and runs are most of the feed, so they come with it and cost no query of their own. */
#define CHANGES                                                                                \
    "SELECT position, mark, kind, subject, run.*, token.* FROM feed"                           \
    " LEFT JOIN (" RUNS ") run ON position > ?1 AND kind = 'run' AND run.id = subject"         \
    " LEFT JOIN (" TOKENS ") token ON position > ?1 AND kind = 'token' AND token.id = subject" \
    " WHERE position >= ?1 ORDER BY position LIMIT ?2"
#define RUN_COLUMN 4
#define TOKEN_COLUMN 7
#define PAGE_ROWS 512

/* To pass over the change would be to keep open in memory what has ended. */
static int pruned(struct error *err)
{
    return error_set(err, ERR_STALE, "what the change feed tells of has been pruned");
}

static int deliver(struct store *store, struct query change, const struct store_follower *follower,
                   struct error *err)
{
    const char *kind = query_text(&change, 2);
    const char *id = query_text(&change, 3);
    if (strcmp(kind, "token") == 0) {
        change.first_column = TOKEN_COLUMN;
        CLEANUP(token_row_done) struct token_row row = token_of(&change);
        return row.id ? follower->token(follower->context, &row, err) : 0;
    }
    if (strcmp(kind, "run") == 0) {
        change.first_column = RUN_COLUMN;
        CLEANUP(run_row_done) struct run_row row = run_of(&change);
        return row.id ? follower->run(follower->context, &row, err) : pruned(err);
    }
    if (strcmp(kind, "approval") == 0) {
        SELECT(approval, store, APPROVALS " WHERE id = ?", TEXT(id));
        if (query_first(&approval, "approval", err) < 0)
            return err->code == ERR_NOT_FOUND ? pruned(err) : -1;
        CLEANUP(approval_row_done) struct approval_row row = approval_of(&approval);
        return follower->approval(follower->context, &row, err);
    }
    if (strcmp(kind, "item") == 0) {
        SELECT(item, store, ITEMS " WHERE number = CAST(? AS BIGINT)", TEXT(id));
        return deliver_items(&item, follower, err);
    }
    return deliver_policy(store, follower, err);
}

static struct feed_place place_of(const struct query *query)
{
    return (struct feed_place){query_integer(query, 0), query_integer(query, 1)};
}

static int load(struct store *store, int64_t now_s, const struct store_follower *follower,
                struct feed_place *place, struct error *err)
{
    SELECT(end, store, "SELECT position, mark FROM feed ORDER BY position DESC LIMIT 1");
    SELECT(tokens, store, TOKENS " WHERE expires_at > ? ORDER BY number", INTEGER(now_s));
    SELECT(runs, store, RUNS " WHERE phase < 2 ORDER BY number");
    SELECT(approvals, store, APPROVALS " WHERE state < 2 ORDER BY number");
    SELECT(items, store, ITEMS " WHERE record IS NOT NULL ORDER BY number");
    if (query_first(&end, "feed", err) < 0)
        return -1;
    *place = place_of(&end);
    store->followed = place->position;
    store->trimmed = 0;
    if (deliver_policy(store, follower, err) < 0 || deliver_items(&items, follower, err) < 0 ||
        deliver_tokens(&tokens, follower, err) < 0 ||
        deliver_approvals(&approvals, follower, err) < 0)
        return -1;
    return deliver_runs(&runs, follower, err);
}

int store_load(struct store *store, int64_t now_s, const struct store_follower *follower,
               struct feed_place *place, struct error *err)
{
    /* One snapshot, which keeps no other server waiting. */
    if (store->shared &&
        database_script(store->database, "BEGIN ISOLATION LEVEL REPEATABLE READ", err) < 0)
        return -1;
    int result = load(store, now_s, follower, place, err);
    store_rollback(store);
    return result;
}

/* Gives the number of rows, of which the first is the last that was read before. */
static int follow_page(struct store *store, const struct store_follower *follower,
                       struct feed_place *place, struct error *err)
{
    SELECT(query, store, CHANGES, INTEGER(place->position), INTEGER(PAGE_ROWS));
    int found = query_next(&query, err);
    if (found < 0)
        return -1;
    if (found == 0 || place_of(&query).position != place->position ||
        place_of(&query).mark != place->mark)
        return error_set(err, ERR_STALE, "the change feed no longer has this server's place");
    int count = 1;
    for (; (found = query_next(&query, err)) > 0; count++) {
        if (deliver(store, query, follower, err) < 0)
            return -1;
        *place = place_of(&query);
        store->followed = place->position;
    }
    return found < 0 ? -1 : count;
}

int store_follow(struct store *store, const struct store_follower *follower,
                 struct feed_place *place, struct error *err)
{
    int64_t before = store->followed;
    int count = PAGE_ROWS;
    while (count == PAGE_ROWS)
        count = follow_page(store, follower, place, err);
    if (store->mark_fd >= 0 && store->followed != before)
        feed_mark_write(store->mark_fd, store->followed);
    return count < 0 ? -1 : 0;
}
