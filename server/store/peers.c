#include "server/store/peers.h"

#include <string.h>

#include "base/alloc.h"
#include "server/store/drivers/postgres.h"
#include "server/store/sql.h"

/* Any other notification is a list of ids. */
#define REPORTED "reported"
#define NOTICE_FULL_BYTES 7000

#define NOW_MS "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"
#define NOTIFY(payload) "pg_notify('" POSTGRES_CHANNEL "', " payload ")"
#define WITHOUT_SYNC "set_config('synchronous_commit', 'off', true)"

int peers_socket(const struct store *store)
{
    return libpq_socket(postgres_connection(store->database));
}

int peers_connect(struct store *store, struct error *err)
{
    if (postgres_reconnect(store->database, err) < 0)
        return -1;
    store->reconnections++;
    return 0;
}

void peers_disconnect(struct store *store)
{
    libpq_disconnect(postgres_connection(store->database));
}

int peers_renew(struct store *store, const char *id, int64_t position, int64_t period_ms,
                struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO servers VALUES (?1, ?2, " NOW_MS " + ?3) ON CONFLICT (id)"
                 " DO UPDATE SET position = ?2, until_ms = excluded.until_ms",
                 TEXT(id), INTEGER(position), INTEGER(period_ms));
}

int peers_report(struct store *store, const char *id, int64_t position, struct error *err)
{
    return WRITE(store, err,
                 "UPDATE servers SET position = ? WHERE id = ? RETURNING " WITHOUT_SYNC
                 ", " NOTIFY("'" REPORTED "'"),
                 INTEGER(position), TEXT(id));
}

int peers_leave(struct store *store, const char *id, struct error *err)
{
    return WRITE(store, err,
                 "DELETE FROM servers WHERE id = ? OR until_ms < " NOW_MS
                 " RETURNING " NOTIFY("'" REPORTED "'"),
                 TEXT(id));
}

int peers_find_slowest(struct store *store, const char *id, int64_t *position, struct error *err)
{
    SELECT(query, store,
           "SELECT least(?, min(position)) FROM servers WHERE id <> ? AND until_ms >= " NOW_MS,
           INTEGER(*position), TEXT(id));
    return query_only_integer(&query, "server", position, err);
}

int peers_tell_heard(struct store *store, const struct strings *ids, struct error *err)
{
    for (size_t at = 0; at < ids->count;) {
        CLEANUP(buf_done) struct buf list = {0};
        while (at < ids->count && list.len < NOTICE_FULL_BYTES)
            buf_printf(&list, "%s ", ids->items[at++]);
        if (WRITE(store, err, "SELECT " WITHOUT_SYNC ", " NOTIFY("?"), TEXT(buf_text(&list))) < 0)
            return -1;
    }
    return 0;
}

int peers_listen(struct store *store, struct peers_news *news, struct error *err)
{
    for (;;) {
        CLEANUP(string_free) char *payload = NULL;
        int found = libpq_next_notice(postgres_connection(store->database), &payload, err);
        if (found <= 0)
            return found;
        if (strcmp(payload, POSTGRES_CHANGED) == 0)
            news->changed = true;
        else if (strcmp(payload, REPORTED) == 0)
            news->reported = true;
        else
            for (struct span rest = span_of(payload), id; span_next(&rest, ' ', &id);)
                strings_add_span(&news->heard, id);
    }
}
