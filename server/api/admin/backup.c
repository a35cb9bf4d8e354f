/* Making a backup. It stays in $WRIT_HOME for the caller to collect, so no key crosses a socket. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "server/api/routes.h"
#include "server/backup/archive.h"
#include "server/backup/scratch.h"
#include "server/store/snapshot.h"
#include "server/threads/background_jobs.h"

#define SECRETS_KEY_MAX_BYTES 1024

static int check_copy(const char *path, struct error *err)
{
    CLEANUP(store_close) struct store *copy = NULL;
    if (store_open_sqlite(path, &copy, err) < 0 || store_check(copy, err) < 0)
        return -1;
    store_accept(copy);
    return 0;
}

/* After the copy, so that the file is there if the copy holds a secret. */
static int add_secrets_key(const char *home, json_t *manifest, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, HOME_SECRETS_KEY);
    CLEANUP(buf_wipe) struct buf text = {0};
    if (file_read(path, SECRETS_KEY_MAX_BYTES, &text, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    json_put(manifest, "secrets_key", json_bytes(buf_text(&text)));
    return 0;
}

static int record(void *context, struct error *err)
{
    const struct call *call = context;
    struct author author = call_author(call);
    return audit_write(call->server->store, &author, "server.backup", NULL, NULL, err);
}

int backup_make(struct call *call, struct error *err)
{
    const struct server *server = call->server;
    if (store_is_shared(server->store))
        return error_set(err, ERR_USAGE,
                         "this server's store is in PostgreSQL; back it up with pg_dump, and copy "
                         "$WRIT_HOME/" HOME_SECRETS_KEY " if there is one");
    CLEANUP(scratch_done) struct scratch scratch = {0};
    if (background_job_write(server->writer, record, call, err) < 0 ||
        scratch_open(server->home, &scratch, err) < 0 ||
        snapshot_copy(server->store, scratch.path, scratch.fd, err) < 0)
        return error_wrap(err, "no backup was made");

    CLEANUP(json_free)
    json_t *manifest = json_pack("{sI}", "created_at", (json_int_t)clock_now_s());
    if (check_copy(scratch.path, err) < 0 || add_secrets_key(server->home, manifest, err) < 0 ||
        archive_pack(scratch.fd, manifest, err) < 0)
        return error_set(err, ERR_SYSTEM, "no backup was made: %s", err->message);
    call->status = 201;
    call_put(call, "bytes", json_integer(lseek(scratch.fd, 0, SEEK_END)));
    call_put(call, "created_at", json_deep_copy(json_object_get(manifest, "created_at")));
    call_put(call, "secrets_key", json_boolean(json_object_get(manifest, "secrets_key")));
    CLEANUP(string_free) char *path = scratch_keep(&scratch);
    call_put(call, "file", json_bytes(path_name(path)));
    return 0;
}
