#include "server/store/schema.h"

#include <inttypes.h>

#define APPLICATION_ID 0x57726974 /* "Writ" */

/* Entry N takes the schema from version N to N + 1. A released entry never changes. */
static const char *const migrations[] = {
    "PRAGMA application_id = 0x57726974;"
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE policies (version INTEGER PRIMARY KEY, at INTEGER NOT NULL,"
    "  actor TEXT NOT NULL, note TEXT, document TEXT NOT NULL);"

    /* `lineage` is the ids from the root down to this token, each followed by a space. */
    "CREATE TABLE tokens (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    "  parent TEXT, actor TEXT NOT NULL, lineage TEXT NOT NULL, expires_at INTEGER NOT NULL,"
    "  revoked TEXT, revision INTEGER NOT NULL DEFAULT 0, runs_used INTEGER NOT NULL DEFAULT 0,"
    "  children_used INTEGER NOT NULL DEFAULT 0, owns_paths INTEGER NOT NULL,"
    "  digest TEXT NOT NULL, record TEXT NOT NULL);"
    "CREATE TABLE mint_keys (caller TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL,"
    "  token TEXT NOT NULL, PRIMARY KEY (caller, key));"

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
    "  UNIQUE (receipt, commit_id));"
    "CREATE INDEX receipts_by_commit ON receipt_commits (commit_id, receipt);"
    "CREATE TABLE receipt_tokens (token TEXT NOT NULL, receipt INTEGER NOT NULL,"
    "  PRIMARY KEY (token, receipt)) WITHOUT ROWID;"

    "CREATE TABLE audit (sequence INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL,"
    "  actor TEXT NOT NULL, token TEXT, event TEXT NOT NULL, subject TEXT, concerns TEXT,"
    "  hash TEXT, detail TEXT NOT NULL);"

    /* An item that was removed has no record. */
    "CREATE TABLE items (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL,"
    "  name TEXT NOT NULL, record TEXT, UNIQUE (kind, name));"

    /* Triggers fill the feed, so that no write can forget to. */
    "CREATE TABLE feed (position INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL,"
    "  subject TEXT NOT NULL);"
    "CREATE TRIGGER token_added AFTER INSERT ON tokens"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('token', new.id); END;"
    "CREATE TRIGGER token_changed AFTER UPDATE ON tokens"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('token', new.id); END;"
    "CREATE TRIGGER run_added AFTER INSERT ON runs"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('run', new.id); END;"
    "CREATE TRIGGER run_changed AFTER UPDATE ON runs"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('run', new.id); END;"
    "CREATE TRIGGER approval_added AFTER INSERT ON approvals"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('approval', new.id); END;"
    "CREATE TRIGGER approval_changed AFTER UPDATE ON approvals"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('approval', new.id); END;"
    "CREATE TRIGGER item_added AFTER INSERT ON items"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('item', new.number); END;"
    "CREATE TRIGGER item_changed AFTER UPDATE ON items"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('item', new.number); END;"
    "CREATE TRIGGER policy_added AFTER INSERT ON policies"
    "  BEGIN INSERT INTO feed (kind, subject) VALUES ('policy', new.version); END;"
    "PRAGMA user_version = 1;",
};

static int read_version(struct database *database, int64_t *out, struct error *err)
{
    CLEANUP(query_done)
    struct query query =
        QUERY(database, "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
                        " FROM pragma_application_id, pragma_user_version");
    if (query_first(&query, "database header", err) < 0)
        return -1;
    int64_t application = query_integer(&query, 0);
    int64_t version = query_integer(&query, 1);
    bool empty = application == 0 && version == 0 && query_integer(&query, 2) == 0;
    if (!empty && (application != APPLICATION_ID || version < 1))
        return error_set(err, ERR_UNSUPPORTED, "it is another program's database");
    if (version > (int64_t)COUNT(migrations))
        return error_set(err, ERR_UNSUPPORTED,
                         "a newer writd made it (schema %" PRId64 ", and this one knows %zu)",
                         version, COUNT(migrations));
    *out = version;
    return 0;
}

int schema_prepare(struct database *database, struct error *err)
{
    int64_t version = 0;
    if (read_version(database, &version, err) < 0 || database_accept(database, err) < 0)
        return -1;
    for (size_t i = (size_t)version; i < COUNT(migrations); i++)
        if (database_script(database, "BEGIN IMMEDIATE", err) < 0 ||
            database_script(database, migrations[i], err) < 0 ||
            database_script(database, "COMMIT", err) < 0)
            return -1;
    return 0;
}
