/* Which files and sockets libpq opens for a connection, by its manual. */
#include <string.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/path.h"
#include "server/store/drivers/postgres.h"
#include "server/store/sql.h"

static void add_optional(struct strings *list, const char *path)
{
    if (path)
        strings_add(list, path);
}

static void add_files(const struct libpq *libpq, struct store_needs *out)
{
    static const char *const keywords[] = {"passfile", "sslcert", "sslkey", "sslrootcert",
                                           "sslcrl"};
    for (size_t i = 0; i < COUNT(keywords); i++) {
        CLEANUP(string_free) char *path = libpq_setting(libpq, keywords[i]);
        /* libpq fills in ~/.pgpass itself, and that is no reason to open the whole home. */
        bool is_default = path && strcmp(path_name(path), ".pgpass") == 0;
        if (path && strcmp(path, "system") != 0)
            strings_add(is_default ? &out->paths : &out->named, path);
    }
    CLEANUP(string_free) char *revocations = libpq_setting(libpq, "sslcrldir");
    add_optional(&out->paths, revocations);
    add_optional(&out->paths, setting_of("PGSYSCONFDIR"));
    add_optional(&out->named, setting_of("PGSERVICEFILE"));
}

static void add_hosts(const char *hosts, struct store_needs *out)
{
    struct span rest = span_of(hosts ? hosts : "");
    for (struct span host; span_next(&rest, ',', &host);) {
        if (span_starts_with(host, "/"))
            strings_add_span(&out->socket_directories, host);
        out->abstract_socket |= span_starts_with(host, "@");
    }
}

void store_list_needs(const struct store *store, const char *user_home, struct store_needs *out)
{
    if (!store->shared)
        return;
    const struct libpq *libpq = postgres_connection(store->database);
    CLEANUP(string_free) char *hosts = libpq_setting(libpq, "host");
    add_hosts(hosts, out);
    add_hosts(libpq_host(libpq), out);
    add_files(libpq, out);
    if (user_home) {
        strings_adopt(&out->paths, path_join(user_home, ".postgresql"));
        strings_adopt(&out->paths, path_join(user_home, ".pg_service.conf"));
    }
}

void store_needs_done(struct store_needs *needs)
{
    strings_done(&needs->named);
    strings_done(&needs->paths);
    strings_done(&needs->socket_directories);
}
