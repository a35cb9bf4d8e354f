#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"

#define PATIENCE_MS 3600000

/* Before the server does the work. */
static int check_target(const char *path, struct error *err)
{
    struct stat status;
    CLEANUP(string_free) char *parent = path_parent(path);
    if (lstat(path, &status) == 0)
        return error_set(err, ERR_CONFLICT, "%s is there already; name a new file", path);
    if (!path[0] || errno != ENOENT || access(parent, W_OK | X_OK) < 0)
        return error_set(err, ERR_USAGE, "cannot write \"%s\": %m", path);
    return 0;
}

static bool has_database(void)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(string_free)
    char *path = home_of_writ(&home, &ignored) == 0 ? path_join(home, HOME_DATABASE) : NULL;
    return path && access(path, F_OK) == 0;
}

static int copy_out(const char *source, const char *path, struct error *err)
{
    CLEANUP(fd_close) int from = open(source, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_errno(err,
                           "the backup is not at %s; run this as the server's user, with its "
                           "WRIT_HOME",
                           source);
    CLEANUP(fd_close) int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return error_errno(err, "cannot create %s", path);
    if (fd_copy_all(from, to, err) == 0)
        return 0;
    unlink(path);
    return error_wrap(err, "%s", path);
}

static int collect(const char *name, const char *path, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (!text_starts_with(name, HOME_SCRATCH_PREFIX) || path_name(name) != name)
        return error_set(err, ERR_INTERNAL, "the server named no backup");
    if (home_of_writ(&home, err) < 0)
        return -1;
    CLEANUP(string_free) char *source = path_join(home, name);
    int result = link(source, path) == 0 ? 0 : copy_out(source, path, err);
    unlink(source);
    return result < 0 ? -1 : file_sync_parent(path, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    /* Without a database, starting a server would make a new installation and back that up. */
    if (check_target(path, err) < 0 ||
        session_open(arguments, has_database() ? FALLBACK_ADMIN : FALLBACK_ADMIN_RUNNING, &session,
                     err) < 0)
        return -1;
    if (client_server(session.client)->transport == TRANSPORT_TLS)
        return error_set(err, ERR_USAGE,
                         "a backup holds the keys, so make it on the server's machine, through its "
                         "socket");
    CLEANUP(json_free) json_t *body = json_object();
    CLEANUP(json_free) json_t *reply = NULL;
    struct client_request request = {
        .method = "POST", .path = "/v1/server/backup", .body = body, .timeout_ms = PATIENCE_MS};
    if (session_call(&session, request, &reply, err) < 0 ||
        collect(json_peek_text(reply, "file"), path, err) < 0)
        return -1;
    json_put(reply, "file", json_bytes(path));
    if (!output_json(arguments, reply))
        output_line(stdout,
                    "Saved %s (%" PRId64 " KiB). It holds the keys, so keep it where no token may "
                    "read it.",
                    path, (output_number(reply, "bytes") + 1023) / 1024);
    return STATUS_DONE;
}

const struct verb verb_server_backup = {
    .name = "server backup",
    .summary = "Save the database and the keys in one file",
    .details = "The server goes on working meanwhile. It needs admin.token, and the file is not\n"
               "encrypted: whoever can read it can sign tokens and open secrets.\n",
    .examples = "writ server backup ~/backups/writ-$(date +%F)\n",
    .syntax = {"PATH", 1, .max_operands = 1},
    .host_only = true,
    .run = run,
};
