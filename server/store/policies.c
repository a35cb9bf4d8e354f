/* Settings, and the versions of the policy. */
#include <inttypes.h>

#include "base/alloc.h"
#include "server/store/sql.h"

int store_get_setting(struct store *store, const char *name, char **out, struct error *err)
{
    SELECT(query, store, "SELECT value FROM settings WHERE name = ?", TEXT(name));
    return query_first_text(&query, "setting", out, err);
}

int store_put_setting(struct store *store, const char *name, const char *value, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
                 TEXT(name), TEXT(value));
}

int store_get_time(struct store *store, int64_t *out_s, struct error *err)
{
    SELECT(query, store, "SELECT coalesce(max(value), '0') FROM settings WHERE name = 'time'");
    return query_only_integer(&query, "time", out_s, err);
}

int store_put_time(struct store *store, int64_t now_s, struct error *err)
{
    CLEANUP(string_free) char *text = xasprintf("%" PRId64, now_s);
    return store_put_setting(store, "time", text, err);
}

int store_add_policy(struct store *store, const struct version_row *row, const char *document,
                     struct error *err)
{
    return WRITE(store, err, "INSERT INTO policies VALUES (?, ?, ?, ?, ?)", INTEGER(row->version),
                 INTEGER(row->at_s), TEXT(row->actor), TEXT(row->note), TEXT(document));
}

int store_get_policy(struct store *store, int64_t version, char **document, struct error *err)
{
    SELECT(query, store, "SELECT document FROM policies WHERE version = ?", INTEGER(version));
    return query_first_text(&query, "policy version", document, err);
}

int store_list_policies(struct store *store, int64_t before,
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
