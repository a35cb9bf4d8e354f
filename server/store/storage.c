#include "server/store/storage.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "server/common/lock.h"

#define HOME_MOVED "writ.db.moved"
#define HOME_MARKER "uses-postgresql"

/* Beyond --max-lag, for one statement or one pause in a transaction. */
#define PATIENCE_MS 5000
#define MOVE_PATIENCE_MS ((int64_t)6 * 3600 * 1000)

bool storage_is_url(const char *text)
{
    return text_starts_with(text, "postgresql://") || text_starts_with(text, "postgres://");
}

bool storage_has_file(const char *home, const char *name)
{
    CLEANUP(string_free) char *path = path_join(home, name);
    return access(path, F_OK) == 0;
}

bool storage_is_marked(const char *home)
{
    return storage_has_file(home, HOME_MARKER);
}

static int mark(const char *home, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, HOME_MARKER);
    struct span text = span_of("While this file is here, writd needs --store or WRIT_STORE.\n");
    return storage_is_marked(home) ? 0 : file_replace(path, text, FILE_DURABLE, err);
}

static int open_own(struct server *server, struct error *err)
{
    if (storage_is_marked(server->home))
        return error_set(err, ERR_USAGE,
                         "this home's store is in PostgreSQL; start writd with --store URL, or "
                         "remove %s/" HOME_MARKER " to use SQLite",
                         server->home);
    CLEANUP(string_free) char *path = path_join(server->home, HOME_DATABASE);
    return store_open_sqlite(path, &server->store, err);
}

static int open_shared(struct server *server, struct error *err)
{
    const struct server_options *options = &server->options;
    if (storage_has_file(server->home, HOME_DATABASE))
        return error_set(err, ERR_USAGE,
                         "%s has an installation in SQLite; add --move once to move it, or set "
                         "WRIT_HOME to another directory",
                         server->home);
    struct store_address address = {options->store, options->store_is_private,
                                    options->max_lag_ms + PATIENCE_MS, options->max_lag_ms / 4};
    return store_open_postgres(&address, &server->store, err) < 0 ? -1 : mark(server->home, err);
}

int storage_open(struct server *server, struct error *err)
{
    return server->options.store ? open_shared(server, err) : open_own(server, err);
}

int storage_move(const struct server_options *options, int64_t *rows, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(fd_close) int lock_fd = -1;
    if (home_of_writ_prepare(&home, err) < 0 || lock_take(home, &lock_fd, err) < 0)
        return -1;
    CLEANUP(string_free) char *path = path_join(home, HOME_DATABASE);
    CLEANUP(string_free) char *moved = path_join(home, HOME_MOVED);
    if (!storage_has_file(home, HOME_DATABASE))
        return error_set(err, ERR_NOT_FOUND, "there is no %s to move; check WRIT_HOME", path);

    struct store_address address = {options->store, options->store_is_private,
                                    .patience_ms = MOVE_PATIENCE_MS};
    if (store_move(path, &address, rows, err) < 0)
        return error_wrap(err, "cannot move %s, which stays in use", path);
    if (mark(home, err) < 0 ||
        (rename(path, moved) < 0 && error_errno(err, "cannot rename %s", path) < 0))
        return error_wrap(err, "everything was copied, but " HOME_DATABASE " must be moved away");
    return 0;
}
