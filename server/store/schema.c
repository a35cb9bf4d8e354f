#include "server/store/schema.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "server/store/drivers/postgres.h"
#include "server/store/drivers/sqlite.h"

#define APPLICATION_ID 0x57726974 /* "Writ" */
#define VERSION 2

/* All that version 1 lacks. */
#define REQUESTS_USED "requests_used BIGINT NOT NULL DEFAULT 0"

/* In SQLite's words. add_tables_for_postgres has the few that differ. */
static const char tables[] =
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE policies (version INTEGER PRIMARY KEY, at INTEGER NOT NULL,"
    "  actor TEXT NOT NULL, note TEXT, document TEXT NOT NULL);"

    /* `lineage` is the ids from the root down to this token, each followed by a space. */
    "CREATE TABLE tokens (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    "  parent TEXT, actor TEXT NOT NULL, lineage TEXT NOT NULL, expires_at INTEGER NOT NULL,"
    "  revoked TEXT, revision INTEGER NOT NULL DEFAULT 0, runs_used INTEGER NOT NULL DEFAULT 0,"
    "  children_used INTEGER NOT NULL DEFAULT 0, owns_paths INTEGER NOT NULL,"
    "  digest TEXT NOT NULL, record TEXT NOT NULL, " REQUESTS_USED ");"
    "CREATE INDEX tokens_by_parent ON tokens (parent) WHERE parent IS NOT NULL;"
    "CREATE TABLE mint_keys (caller TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL,"
    "  token TEXT NOT NULL, PRIMARY KEY (caller, key));"
    "CREATE INDEX mint_keys_by_token ON mint_keys (token);"

    /* `phase` is an enum run_phase. */
    "CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    "  phase INTEGER NOT NULL DEFAULT 0, record TEXT NOT NULL);"
    "CREATE INDEX open_runs ON runs (number) WHERE phase < 2;"

    /* `state` is an enum approval_state. */
    "CREATE TABLE approvals (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    "  state INTEGER NOT NULL, record TEXT NOT NULL);"
    "CREATE INDEX open_approvals ON approvals (number) WHERE state < 2;"

    "CREATE TABLE receipts (number INTEGER PRIMARY KEY AUTOINCREMENT, repo TEXT NOT NULL,"
    "  branch TEXT NOT NULL, actor TEXT NOT NULL, text TEXT NOT NULL);"
    "CREATE TABLE receipt_commits (commit_id TEXT NOT NULL, receipt INTEGER NOT NULL,"
    "  place INTEGER NOT NULL, UNIQUE (receipt, commit_id));"
    "CREATE INDEX receipts_by_commit ON receipt_commits (commit_id, receipt);"
    "CREATE TABLE receipt_tokens (token TEXT NOT NULL, receipt INTEGER NOT NULL,"
    "  PRIMARY KEY (token, receipt)) WITHOUT ROWID;"

    "CREATE TABLE audit (sequence INTEGER PRIMARY KEY, at INTEGER NOT NULL,"
    "  actor TEXT NOT NULL, token TEXT, event TEXT NOT NULL, subject TEXT, concerns TEXT,"
    "  hash TEXT NOT NULL, detail TEXT NOT NULL);"

    "CREATE TABLE decisions (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "  at INTEGER NOT NULL, actor TEXT NOT NULL, token TEXT, record TEXT NOT NULL);"
    "CREATE INDEX decisions_by_actor ON decisions (actor, at, number);"
    "CREATE INDEX decisions_by_time ON decisions (at, number);"

    /* An item that was removed has no record. */
    "CREATE TABLE items (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL,"
    "  name TEXT NOT NULL, record TEXT, UNIQUE (kind, name));"

    /* `mark` tells a change from another that took its position after the database went back. */
    "CREATE TABLE feed (position INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL,"
    "  subject TEXT NOT NULL, mark INTEGER NOT NULL DEFAULT 0);";

/* Triggers fill the feed, so that no write can forget to. */
static const struct {
    const char *table;
    const char *kind;
    const char *subject;
} followed[] = {
    {"tokens", "token", "id"},         {"runs", "run", "id"},
    {"approvals", "approval", "id"},   {"items", "item", "number"},
    {"policies", "policy", "version"},
};

static int require_ours(bool ours, int64_t version, struct error *err)
{
    if (!ours || version < 1)
        return error_set(err, ERR_UNSUPPORTED, "it is another program's database");
    if (version > VERSION)
        return error_set(err, ERR_UNSUPPORTED,
                         "a newer writd made it (schema %" PRId64 ", and this one knows %d)",
                         version, VERSION);
    return 0;
}

/* SQLite */

static int inspect_sqlite(struct database *database, bool *empty, struct error *err)
{
    CLEANUP(query_done)
    struct query query =
        QUERY(database, "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
                        " FROM pragma_application_id, pragma_user_version");
    if (query_first(&query, "database header", err) < 0)
        return -1;
    int64_t application = query_integer(&query, 0);
    int64_t version = query_integer(&query, 1);
    *empty = application == 0 && version == 0 && query_integer(&query, 2) == 0;
    return *empty ? 0 : require_ours(application == APPLICATION_ID, version, err);
}

static void add_schema_for_sqlite(struct buf *out)
{
    buf_add_text(out, tables);
    for (size_t i = 0; i < 2 * COUNT(followed); i++) {
        const char *event = i % 2 ? "update" : "insert";
        const char *kind = followed[i / 2].kind;
        buf_printf(out,
                   "CREATE TRIGGER %s_%s AFTER %s ON %s"
                   "  BEGIN INSERT INTO feed (kind, subject) VALUES ('%s', new.%s); END;",
                   kind, event, event, followed[i / 2].table, kind, followed[i / 2].subject);
    }
}

/* Finds each table or trigger that `sql` makes. Without one, a change could miss the feed. */
static int require_each(struct database *database, const char *sql, const char *statement,
                        struct error *err)
{
    while ((sql = strstr(sql, statement))) {
        sql += strlen(statement);
        CLEANUP(string_free) char *name = xstrndup(sql, strcspn(sql, " "));
        CLEANUP(query_done)
        struct query query =
            QUERY(database, "SELECT 1 FROM sqlite_schema WHERE name = ?", TEXT(name));
        int found = query_next(&query, err);
        if (found <= 0)
            return found < 0 ? -1
                             : error_set(err, ERR_SYSTEM, "it is damaged: %s is missing", name);
    }
    return 0;
}

int schema_prepare_sqlite(struct database *database, bool may_create, struct error *err)
{
    bool empty = false;
    CLEANUP(buf_done) struct buf sql = {0};
    buf_add_text(&sql, "BEGIN IMMEDIATE;");
    add_schema_for_sqlite(&sql);
    if (inspect_sqlite(database, &empty, err) < 0)
        return -1;
    if (!empty) {
        if (require_each(database, buf_text(&sql), "CREATE TABLE ", err) < 0 ||
            require_each(database, buf_text(&sql), "CREATE TRIGGER ", err) < 0)
            return -1;
        return sqlite_configure(database, err);
    }
    if (!may_create)
        return error_set(err, ERR_SYSTEM, "it is damaged: it has been emptied");
    buf_printf(&sql, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT", APPLICATION_ID,
               VERSION);
    return sqlite_configure(database, err) < 0 ? -1
                                               : database_script(database, buf_text(&sql), err);
}

int schema_upgrade_sqlite(struct database *database, struct error *err)
{
    int64_t version = 0;
    {
        CLEANUP(query_done)
        struct query query = QUERY(database, "SELECT user_version FROM pragma_user_version");
        if (query_only_integer(&query, "database header", &version, err) < 0)
            return -1;
    }
    return version == VERSION
               ? 0
               : database_script(database,
                                 "BEGIN IMMEDIATE; ALTER TABLE tokens ADD " REQUESTS_USED
                                 "; PRAGMA user_version = 2; COMMIT",
                                 err);
}

/* PostgreSQL */

static void add_tables_for_postgres(struct buf *out)
{
    static const char *const spellings[][2] = {
        {"PRIMARY KEY AUTOINCREMENT", "GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY"},
        {"INTEGER", "BIGINT"},
        {"TEXT", "TEXT COLLATE \"C\""},
        {"WITHOUT ROWID", ""},
    };
    for (const char *at = tables; *at;) {
        size_t i = 0;
        while (i < COUNT(spellings) && !text_starts_with(at, spellings[i][0]))
            i++;
        if (i < COUNT(spellings)) {
            buf_add_text(out, spellings[i][1]);
            at += strlen(spellings[i][0]);
        } else {
            buf_add_char(out, *at++);
        }
    }
}

static int inspect_postgres(struct database *database, bool *empty, struct error *err)
{
    CLEANUP(query_done)
    struct query found = QUERY(database, "SELECT count(*), bool_or(tablename = 'writ_schema')"
                                         " FROM pg_tables WHERE schemaname = current_schema()");
    if (query_first(&found, "catalogue", err) < 0)
        return -1;
    *empty = query_integer(&found, 0) == 0;
    bool ours = query_integer(&found, 1) != 0;
    int64_t version = 0;
    CLEANUP(query_done) struct query stored = QUERY(database, "SELECT version FROM writ_schema");
    if (ours && query_only_integer(&stored, "schema version", &version, err) < 0)
        return -1;
    return *empty ? 0 : require_ours(ours, version, err);
}

int schema_begin_postgres(struct database *database, bool *empty, struct error *err)
{
    if (inspect_postgres(database, empty, err) < 0)
        return -1;
    if (!*empty)
        return 0;

    /* Another server may be doing the same, so look again under the lock. */
    if (database_script(database,
                        "BEGIN; SET LOCAL lock_timeout = 0; SELECT " POSTGRES_WRITERS_LOCK,
                        err) < 0 ||
        inspect_postgres(database, empty, err) < 0)
        return -1;
    if (!*empty)
        return database_script(database, "ROLLBACK", err);
    CLEANUP(buf_done) struct buf sql = {0};
    add_tables_for_postgres(&sql);
    buf_printf(&sql,
               "CREATE TABLE servers (id TEXT PRIMARY KEY, position BIGINT NOT NULL,"
               "  until_ms BIGINT NOT NULL);"
               "CREATE TABLE writ_schema AS SELECT %d AS version",
               VERSION);
    return database_script(database, buf_text(&sql), err);
}

int schema_commit_postgres(struct database *database, struct error *err)
{
    /* Positions are drawn under the writers' lock, so they commit in order, whoever writes. */
    CLEANUP(buf_done) struct buf sql = {0};
    for (size_t i = 0; i < COUNT(followed); i++) {
        const char *kind = followed[i].kind;
        buf_printf(
            &sql,
            "CREATE FUNCTION feed_%s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
            "  PERFORM " POSTGRES_WRITERS_LOCK ";"
            "  INSERT INTO feed (kind, subject, mark) VALUES ('%s', new.%s, random() * 1e15);"
            "  RETURN NULL; END $$;"
            "CREATE TRIGGER feed AFTER INSERT OR UPDATE ON %s"
            "  FOR EACH ROW EXECUTE FUNCTION feed_%s();",
            kind, kind, followed[i].subject, followed[i].table, kind);
    }
    if (database_script(database, buf_text(&sql), err) < 0)
        return -1;
    return database_commit(database, err);
}

/* Another server may be doing the same, which the lock and the two conditions allow for. */
static int upgrade_postgres(struct database *database, struct error *err)
{
    int64_t version = 0;
    CLEANUP(query_done) struct query stored = QUERY(database, "SELECT version FROM writ_schema");
    if (query_only_integer(&stored, "schema version", &version, err) < 0)
        return -1;
    if (version == VERSION)
        return 0;
    if (database_script(database,
                        "BEGIN; SET LOCAL lock_timeout = 0; SELECT " POSTGRES_WRITERS_LOCK ";"
                        "ALTER TABLE tokens ADD IF NOT EXISTS " REQUESTS_USED ";"
                        "UPDATE writ_schema SET version = 2 WHERE version = 1",
                        err) < 0)
        return -1;
    return database_commit(database, err);
}

int schema_prepare_postgres(struct database *database, struct error *err)
{
    bool empty = false;
    if (schema_begin_postgres(database, &empty, err) < 0)
        return -1;
    return empty ? schema_commit_postgres(database, err) : upgrade_postgres(database, err);
}
