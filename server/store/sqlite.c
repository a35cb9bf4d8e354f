/* The store's functions as SQL. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "server/store/schema.h"
#include "server/store/store.h"

#define FEED_TRIM_EVERY 1024
#define TOKEN_COLUMNS                                                                      \
    "number, id, parent, actor, record, digest, revoked, expires_at, revision, runs_used," \
    " children_used, owns_paths"
#define APPROVALS "SELECT number, id, record, state FROM approvals"

#define SELECT(name, store, ...) \
    CLEANUP(query_done) struct query name = QUERY(database_of(store), __VA_ARGS__)
#define WRITE(store, err, ...) EXECUTE(err, database_of(store), __VA_ARGS__)

struct sqlite_store {
    struct store store;
    struct database *database;
    int64_t followed; /* the feed up to here has been read, and only this process reads it */
    int64_t trimmed;
};

static struct sqlite_store *sqlite_of(struct store *store)
{
    return (struct sqlite_store *)store;
}

static struct database *database_of(struct store *store)
{
    return sqlite_of(store)->database;
}

static char *copy_column(const struct query *query, int column)
{
    return xstrdup_optional(query_text(query, column));
}

static int first_text(struct query *query, const char *what, char **out, struct error *err)
{
    if (query_first(query, what, err) < 0)
        return -1;
    *out = copy_column(query, 0);
    return 0;
}

/* Steps to the end, because only then is a write known to have succeeded. */
static int only_integer(struct query *query, const char *what, int64_t *out, struct error *err)
{
    if (query_first(query, what, err) < 0)
        return -1;
    *out = query_integer(query, 0);
    return query_run(query, err);
}

/* Transactions */

static int begin(struct store *store, struct error *err)
{
    return WRITE(store, err, "BEGIN IMMEDIATE");
}

static int commit(struct store *store, struct error *err)
{
    struct sqlite_store *sqlite = sqlite_of(store);
    if (sqlite->followed >= sqlite->trimmed + FEED_TRIM_EVERY) {
        sqlite->trimmed = sqlite->followed;
        if (WRITE(store, err, "DELETE FROM feed WHERE position < ?", INTEGER(sqlite->trimmed)) < 0)
            return -1;
    }
    return WRITE(store, err, "COMMIT");
}

static void rollback(struct store *store)
{
    struct error err;
    if (database_in_transaction(database_of(store)) && WRITE(store, &err, "ROLLBACK") < 0)
        abort(); /* reads would go on seeing what was never committed */
}

static int step_begin(struct store *store, struct error *err)
{
    return WRITE(store, err, "SAVEPOINT step");
}

static int step_end(struct store *store, bool keep, struct error *err)
{
    if (!database_in_transaction(database_of(store)))
        return error_set(err, ERR_SYSTEM, "the database is full or cannot be written");
    if (!keep && WRITE(store, err, "ROLLBACK TO step") < 0)
        return -1;
    return WRITE(store, err, "RELEASE step");
}

/* Settings and policy */

static int get_setting(struct store *store, const char *name, char **out, struct error *err)
{
    SELECT(query, store, "SELECT value FROM settings WHERE name = ?", TEXT(name));
    return first_text(&query, "setting", out, err);
}

static int put_setting(struct store *store, const char *name, const char *value, struct error *err)
{
    return WRITE(store, err, "REPLACE INTO settings VALUES (?, ?)", TEXT(name), TEXT(value));
}

static int add_policy(struct store *store, const struct version_row *row, const char *document,
                      struct error *err)
{
    return WRITE(store, err, "INSERT INTO policies VALUES (?, ?, ?, ?, ?)", INTEGER(row->version),
                 INTEGER(row->at_s), TEXT(row->actor), TEXT(row->note), TEXT(document));
}

static int get_policy(struct store *store, int64_t version, char **document, struct error *err)
{
    SELECT(query, store, "SELECT document FROM policies WHERE version = ?", INTEGER(version));
    return first_text(&query, "policy version", document, err);
}

static int list_policies(struct store *store, int64_t before,
                         bool (*visit)(void *context, const struct version_row *row), void *context,
                         struct error *err)
{
    SELECT(query, store,
           "SELECT version, at, actor, note FROM policies WHERE version < ? ORDER BY version DESC",
           INTEGER(before));
    int found;
    while ((found = query_next(&query, err)) > 0) {
        struct version_row row = {query_integer(&query, 0), query_integer(&query, 1),
                                  query_text(&query, 2), query_text(&query, 3)};
        if (!visit(context, &row))
            return 0;
    }
    return found;
}

/* Tokens */

static struct token_row token_of(const struct query *query)
{
    return (struct token_row){
        .number = query_integer(query, 0),
        .id = copy_column(query, 1),
        .parent = copy_column(query, 2),
        .actor = copy_column(query, 3),
        .record = copy_column(query, 4),
        .digest = copy_column(query, 5),
        .revoked = copy_column(query, 6),
        .expires_s = query_integer(query, 7),
        .revision = query_integer(query, 8),
        .runs_used = query_integer(query, 9),
        .children_used = query_integer(query, 10),
        .owns_paths = query_integer(query, 11) != 0,
    };
}

static int add_token(struct store *store, const struct token_row *row, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO tokens (id, parent, actor, record, digest, expires_at, owns_paths,"
                 " lineage) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7,"
                 " coalesce((SELECT lineage FROM tokens WHERE id = ?2), '') || ?1 || ' ')",
                 TEXT(row->id), TEXT(row->parent), TEXT(row->actor), TEXT(row->record),
                 TEXT(row->digest), INTEGER(row->expires_s), INTEGER(row->owns_paths));
}

static int get_token(struct store *store, const char *id, struct token_row *out, struct error *err)
{
    SELECT(query, store, "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id = ?", TEXT(id));
    if (query_first(&query, "token", err) < 0)
        return -1;
    *out = token_of(&query);
    return 0;
}

static int list_tokens(struct store *store, const struct token_filter *filter, struct strings *out,
                       struct error *err)
{
    SELECT(query, store,
           "SELECT id FROM tokens WHERE number > ?1 AND (?2 IS NULL OR actor = ?2)"
           " AND (?3 IS NULL OR instr(lineage, ?3 || ' ')) ORDER BY number LIMIT ?4",
           INTEGER(filter->after_number), TEXT(filter->actor), TEXT(filter->below),
           INTEGER(filter->limit));
    int found;
    while ((found = query_next(&query, err)) > 0)
        strings_add(out, query_text(&query, 0));
    return found;
}

static int amend_token(struct store *store, const struct token_row *row, struct error *err)
{
    return WRITE(store, err,
                 "UPDATE tokens SET record = ?, digest = ?, expires_at = ?,"
                 " revision = revision + 1 WHERE id = ?",
                 TEXT(row->record), TEXT(row->digest), INTEGER(row->expires_s), TEXT(row->id));
}

static int revoke_token(struct store *store, const char *id, const char *why, struct error *err)
{
    return WRITE(store, err, "UPDATE tokens SET revoked = ? WHERE id = ? AND revoked IS NULL",
                 TEXT(why), TEXT(id));
}

static int count_run(struct store *store, const char *id, int64_t *total, struct error *err)
{
    SELECT(query, store,
           "UPDATE tokens SET runs_used = runs_used + 1 WHERE id = ? RETURNING runs_used",
           TEXT(id));
    return only_integer(&query, "token", total, err);
}

static int count_child(struct store *store, const char *id, int64_t *total, struct error *err)
{
    SELECT(query, store,
           "UPDATE tokens SET children_used = children_used + 1 WHERE id = ?"
           " RETURNING children_used",
           TEXT(id));
    return only_integer(&query, "token", total, err);
}

static int add_mint_key(struct store *store, const char *caller, const char *key, const char *body,
                        const char *token, struct error *err)
{
    return WRITE(store, err, "INSERT INTO mint_keys VALUES (?, ?, ?, ?)", TEXT(caller), TEXT(key),
                 TEXT(body), TEXT(token));
}

static int get_mint_key(struct store *store, const char *caller, const char *key, char **body,
                        char **token, struct error *err)
{
    SELECT(query, store, "SELECT body, token FROM mint_keys WHERE caller = ? AND key = ?",
           TEXT(caller), TEXT(key));
    if (first_text(&query, "key", body, err) < 0)
        return -1;
    *token = copy_column(&query, 1);
    return 0;
}

/* Runs */

static struct run_row run_of(const struct query *query)
{
    return (struct run_row){copy_column(query, 0), copy_column(query, 1),
                            (enum run_phase)query_integer(query, 2)};
}

static int add_run(struct store *store, const char *id, const char *record, struct error *err)
{
    return WRITE(store, err, "INSERT INTO runs (id, record) VALUES (?, ?)", TEXT(id), TEXT(record));
}

static int get_run(struct store *store, const char *id, struct run_row *out, struct error *err)
{
    SELECT(query, store, "SELECT id, record, phase FROM runs WHERE id = ?", TEXT(id));
    if (query_first(&query, "run", err) < 0)
        return -1;
    *out = run_of(&query);
    return 0;
}

static int advance_run(struct store *store, const char *id, enum run_phase phase, struct error *err)
{
    return WRITE(store, err, "UPDATE runs SET phase = ?1 WHERE id = ?2 AND phase < ?1",
                 INTEGER(phase), TEXT(id));
}

/* Approvals */

static struct approval_row approval_of(const struct query *query)
{
    return (struct approval_row){query_integer(query, 0), copy_column(query, 1),
                                 copy_column(query, 2),
                                 (enum approval_state)query_integer(query, 3)};
}

static int put_approval(struct store *store, const char *id, enum approval_state state,
                        const char *record, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO approvals (id, state, record) VALUES (?1, ?2, ?3)"
                 " ON CONFLICT (id) DO UPDATE SET state = ?2, record = ?3",
                 TEXT(id), INTEGER(state), TEXT(record));
}

static int get_approval(struct store *store, const char *id, struct approval_row *out,
                        struct error *err)
{
    SELECT(query, store, APPROVALS " WHERE id = ?", TEXT(id));
    if (query_first(&query, "approval", err) < 0)
        return -1;
    *out = approval_of(&query);
    return 0;
}

/* Receipts and the audit log */

static int add_receipt(struct store *store, const struct receipt_row *row, struct error *err)
{
    int64_t number = 0;
    SELECT(query, store,
           "INSERT INTO receipts (repo, branch, actor, text) VALUES (?, ?, ?, ?) RETURNING number",
           TEXT(row->repo), TEXT(row->branch), TEXT(row->actor), TEXT(row->text));
    if (only_integer(&query, "receipt", &number, err) < 0)
        return -1;
    for (size_t i = 0; i < row->commits->count; i++)
        if (WRITE(store, err, "INSERT OR IGNORE INTO receipt_commits VALUES (?, ?)",
                  TEXT(row->commits->items[i]), INTEGER(number)) < 0)
            return -1;
    for (size_t i = 0; i < row->lineage->count; i++)
        if (WRITE(store, err, "INSERT OR IGNORE INTO receipt_tokens VALUES (?, ?)",
                  TEXT(row->lineage->items[i]), INTEGER(number)) < 0)
            return -1;
    return 0;
}

static int get_receipt(struct store *store, const char *commit_id, const char *repo, char **out,
                       struct error *err)
{
    SELECT(query, store,
           "SELECT text FROM receipt_commits JOIN receipts ON number = receipt"
           " WHERE commit_id = ?1 AND (?2 IS NULL OR repo = ?2) ORDER BY receipt LIMIT 1",
           TEXT(commit_id), TEXT(repo));
    return first_text(&query, "receipt", out, err);
}

static int list_published(struct store *store, const char *token,
                          bool (*visit)(void *context, const struct published_row *row),
                          void *context, struct error *err)
{
    SELECT(query, store,
           "SELECT commit_id, repo, branch, actor FROM receipt_tokens"
           " JOIN receipt_commits USING (receipt) JOIN receipts ON number = receipt"
           " WHERE token = ? ORDER BY receipt, receipt_commits.rowid",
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

static int add_audit(struct store *store, const struct audit_row *row, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO audit (at, actor, token, event, subject, detail)"
                 " VALUES (?, ?, ?, ?, ?, ?)",
                 INTEGER(row->at_s), TEXT(row->actor), TEXT(row->token), TEXT(row->event),
                 TEXT(row->subject), TEXT(row->detail));
}

static int list_audit(struct store *store, int64_t after,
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

/* The feed */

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

static int deliver_policy(struct store *store, const struct store_follower *follower,
                          struct error *err)
{
    SELECT(query, store, "SELECT version, document FROM policies ORDER BY version DESC LIMIT 1");
    if (query_first(&query, "policy", err) < 0)
        return -1;
    CLEANUP(policy_row_done)
    struct policy_row row = {query_integer(&query, 0), copy_column(&query, 1)};
    return follower->policy(follower->context, &row, err);
}

static int deliver(struct store *store, const char *kind, const char *id,
                   const struct store_follower *follower, struct error *err)
{
    if (strcmp(kind, "token") == 0) {
        SELECT(token, store, "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id = ?", TEXT(id));
        return deliver_tokens(&token, follower, err);
    }
    if (strcmp(kind, "run") == 0) {
        SELECT(run, store, "SELECT id, record, phase FROM runs WHERE id = ?", TEXT(id));
        return deliver_runs(&run, follower, err);
    }
    if (strcmp(kind, "approval") == 0) {
        SELECT(approval, store, APPROVALS " WHERE id = ?", TEXT(id));
        return deliver_approvals(&approval, follower, err);
    }
    return deliver_policy(store, follower, err);
}

static int load(struct store *store, int64_t now_s, const struct store_follower *follower,
                int64_t *position, struct error *err)
{
    SELECT(end, store, "SELECT coalesce(max(position), 0) FROM feed");
    SELECT(tokens, store,
           "SELECT " TOKEN_COLUMNS " FROM tokens WHERE expires_at > ? ORDER BY number",
           INTEGER(now_s));
    SELECT(runs, store, "SELECT id, record, phase FROM runs WHERE phase < 2 ORDER BY number");
    SELECT(approvals, store, APPROVALS " WHERE state < 2 ORDER BY number");
    if (only_integer(&end, "feed", position, err) < 0 || deliver_policy(store, follower, err) < 0 ||
        deliver_tokens(&tokens, follower, err) < 0 ||
        deliver_approvals(&approvals, follower, err) < 0)
        return -1;
    return deliver_runs(&runs, follower, err);
}

static int follow(struct store *store, const struct store_follower *follower, int64_t *position,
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
        sqlite_of(store)->followed = *position;
    }
    return found;
}

static void close_store(struct store *store)
{
    database_close(&sqlite_of(store)->database);
    free(store);
}

static const struct store_ops sqlite_ops = {
    .close = close_store,
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .step_begin = step_begin,
    .step_end = step_end,
    .load = load,
    .follow = follow,
    .get_setting = get_setting,
    .put_setting = put_setting,
    .add_policy = add_policy,
    .get_policy = get_policy,
    .list_policies = list_policies,
    .add_token = add_token,
    .get_token = get_token,
    .list_tokens = list_tokens,
    .amend_token = amend_token,
    .revoke_token = revoke_token,
    .count_run = count_run,
    .count_child = count_child,
    .add_mint_key = add_mint_key,
    .get_mint_key = get_mint_key,
    .add_run = add_run,
    .get_run = get_run,
    .advance_run = advance_run,
    .put_approval = put_approval,
    .get_approval = get_approval,
    .add_receipt = add_receipt,
    .get_receipt = get_receipt,
    .list_published = list_published,
    .add_audit = add_audit,
    .list_audit = list_audit,
};

int store_open_sqlite(const char *path, struct store **out, struct error *err)
{
    CLEANUP(database_close) struct database *database = NULL;
    if (database_open(path, &database, err) < 0 || schema_prepare(database, err) < 0)
        return error_wrap(err, "cannot use %s (to start afresh, move it away or set WRIT_HOME)",
                          path);
    struct sqlite_store *sqlite = xcalloc(1, sizeof(*sqlite));
    *sqlite = (struct sqlite_store){.store = {&sqlite_ops}, .database = TAKE(database)};
    *out = &sqlite->store;
    return 0;
}
