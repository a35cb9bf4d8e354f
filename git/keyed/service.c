#include "git/keyed/service.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "git/keyed/filter.h"
#include "git/keyed/ledger.h"
#include "git/private/base_branch.h"
#include "git/repo/config.h"
#include "git/repo/real_refs.h"

#define PROGRAM MANIFEST_RUNTIME "/git/writ"
#define PROGRAM_VARIABLE "WRIT_FILTER_PROGRAM"

struct keyed_service {
    char *socket;
    pid_t owner;
    pid_t process;
};

struct filter_request {
    const struct worktree *worktree;
    const struct worktree_reader *reader;
    const char *arriving;
    const char *filter;
    const char *path;
    struct span content;
    const char *message; /* for the reply */
};

void keyed_format_config(struct buf *out, const char *filter)
{
    for (const char *const *step = GIT_ARGS("clean", "smudge"); *step; step++) {
        CLEANUP(string_free) char *key = xasprintf("filter.%s.%s", filter, *step);
        CLEANUP(string_free)
        char *command = xasprintf("\"${" PROGRAM_VARIABLE ":-" PROGRAM "}\" filter -- %s %s %%f",
                                  *step, filter);
        config_format(out, key, command);
    }
    CLEANUP(string_free) char *required = xconcat("filter.", filter, ".required");
    config_format(out, required, "true");
    /* Git smudges a blob before it converts it for a diff. */
    CLEANUP(string_free) char *textconv = xconcat("diff.", filter, ".textconv");
    config_format(out, textconv, "cat");
}

static bool may_read(const struct filter_request *request)
{
    return !request->reader || request->reader->may_read(request->reader->context, request->path);
}

static int remember(const struct filter_request *request, struct span plaintext,
                    const char *stored_id, struct error *err)
{
    if (!request->reader)
        return 0;
    /* A worker's own `.env` stays its own. */
    if (may_read(request) &&
        ledger_note(request->worktree, LEDGER_DECRYPTED, request->path, NULL, NULL, err) < 0)
        return -1;
    return ledger_note_forms(request->worktree, plaintext, stored_id, err);
}

/*
 * The token may decrypt what is noted here, so that must give what it sent and no more. Some
 * filters pass on what is encrypted already, which could be any file's blob.
 */
static int note_product(struct filter_request *request, struct span stored, const char *id,
                        struct error *err)
{
    const struct worktree *worktree = request->worktree;
    const char *token = request->reader ? request->reader->token : NULL;
    CLEANUP(string_free) char *product = ledger_product(request->filter, id);
    CLEANUP(buf_wipe) struct buf back = {0};
    if (ledger_has(worktree, LEDGER_ENCRYPTED, request->path, product, token))
        return 0;
    if (keyed_convert(worktree, request->filter, KEYED_DECRYPT, request->path, stored, &back, err) <
        0)
        return -1;
    if (back.len == request->content.len &&
        (back.len == 0 || sodium_memcmp(back.data, request->content.data, back.len) == 0))
        return ledger_note(worktree, LEDGER_ENCRYPTED, request->path, product, token, err);
    request->message = "cannot be published: its filter does not give this content back";
    return 0;
}

static int encrypt_file(struct filter_request *request, struct buf *out, struct error *err)
{
    const struct worktree *worktree = request->worktree;
    CLEANUP(string_free) char *id = NULL;
    if (keyed_convert(worktree, request->filter, KEYED_ENCRYPT, request->path, request->content,
                      out, err) < 0 ||
        keyed_identify(worktree, buf_span(out), &id, err) < 0 ||
        note_product(request, buf_span(out), id, err) < 0)
        return -1;
    return request->message ? 0 : remember(request, request->content, id, err);
}

static int is_encrypted_path(const struct filter_request *request, bool *out, struct error *err)
{
    const struct worktree *worktree = request->worktree;
    CLEANUP(head_done) struct head head = {0};
    CLEANUP(head_done) struct head base = {0};
    CLEANUP(strings_done) struct strings paths = {0};
    CLEANUP(refs_done) struct refs encrypted = {0};
    strings_add(&paths, request->path);
    if (real_refs_head(&worktree->checkouts, worktree->admin, &head, err) < 0 ||
        keyed_select(worktree, request->arriving, &paths, &encrypted, err) < 0 ||
        keyed_select(worktree, head.commit, &paths, &encrypted, err) < 0 ||
        (encrypted.count == 0 &&
         (base_branch_find(worktree, &base, err) < 0 ||
          keyed_select(worktree, base.commit, &paths, &encrypted, err) < 0)))
        return -1;
    *out = encrypted.count > 0;
    return 0;
}

/* The path is only the caller's word, so the blob must be known to belong there. */
static int may_decrypt(const struct filter_request *request, const char *id, bool *out,
                       struct error *err)
{
    const struct worktree *worktree = request->worktree;
    CLEANUP(string_free) char *product = ledger_product(request->filter, id);
    /* Writ's own git obeys the attributes among the files too, so it is believed until a run. */
    *out = request->reader ? ledger_has(worktree, LEDGER_ENCRYPTED, request->path, product,
                                        request->reader->token)
                           : !worktree->record.admin;
    if (*out || !may_read(request))
        return 0;
    *out = ledger_has(worktree, LEDGER_ENCRYPTED, request->path, product, NULL);
    bool is_encrypted = false;
    if (!*out && is_encrypted_path(request, &is_encrypted, err) < 0)
        return -1;
    return is_encrypted ? keyed_is_in_history(worktree, request->path, id, out, err) : 0;
}

/* Failing would stop a merge halfway, so git gets the file as a locked checkout has it. */
static int decrypt_file(struct filter_request *request, const char *id, struct buf *out,
                        struct error *err)
{
    bool allowed = false;
    if (may_decrypt(request, id, &allowed, err) < 0)
        return -1;
    if (!allowed) {
        request->message = may_read(request)
                               ? "stays encrypted: the host has never had that content at that path"
                               : "stays encrypted: this token may not read it";
        buf_add(out, request->content.data, request->content.len);
        return ledger_note(request->worktree, LEDGER_AS_STORED, request->path, id, NULL, err);
    }
    if (keyed_convert(request->worktree, request->filter, KEYED_DECRYPT, request->path,
                      request->content, out, err) < 0)
        return -1;
    return remember(request, buf_span(out), id, err);
}

static bool is_plain_path(const char *path)
{
    CLEANUP(string_free) char *rooted = xconcat("/", path);
    CLEANUP(string_free) char *normal = path_normalize(rooted);
    return path[0] && strlen(path) < PATH_MAX && strcmp(normal, rooted) == 0;
}

static int answer(struct filter_request *request, struct span text, struct buf *out,
                  struct error *err)
{
    struct span fields[3];
    for (size_t i = 0; i < COUNT(fields); i++) {
        if (!memchr(text.data, '\0', text.len))
            return error_set(err, ERR_MALFORMED, "the request is cut short");
        span_next(&text, '\0', &fields[i]);
    }
    request->filter = fields[1].data;
    request->path = fields[2].data;
    request->content = text;
    if (!is_plain_path(request->path))
        return error_set(err, ERR_USAGE, "that is no path from the worktree's root");
    CLEANUP(string_free) char *id = NULL;
    if (keyed_identify(request->worktree, text, &id, err) < 0)
        return -1;
    if (span_equals(fields[0], "smudge"))
        return decrypt_file(request, id, out, err);
    if (!span_equals(fields[0], "clean"))
        return error_set(err, ERR_USAGE, "a filter's steps are clean and smudge");
    if (!ledger_has(request->worktree, LEDGER_AS_STORED, request->path, id, NULL))
        return encrypt_file(request, out, err);
    buf_add(out, text.data, text.len);
    return 0;
}

static void serve_one(struct filter_request request, int caller)
{
    struct error err;
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(buf_wipe) struct buf content = {0};
    bool failed = fd_read_all(caller, KEYED_MAX_BYTES, &text, &err) < 0 ||
                  answer(&request, buf_span(&text), &content, &err) < 0;
    /* What a filter complains of could hold its key. */
    const char *message = !failed ? request.message
                          : err.code == ERR_SYSTEM
                              ? "could not be converted on the host; `git status` there may say why"
                              : err.message;
    CLEANUP(buf_done) struct buf head = {0};
    buf_printf(&head, "%s%c%s%c", failed ? "failed" : "ok", '\0', message ? message : "", '\0');
    if (fd_write_all(caller, buf_span(&head), &err) == 0 && !failed)
        (void)!fd_write_all(caller, buf_span(&content), &err);
}

static _Noreturn void serve(struct worktree worktree, const struct worktree_reader *reader,
                            const char *arriving, int listener, pid_t owner)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != owner)
        _exit(1);
    setsid();
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_NAME, "filter");
    fds_close_except(&listener, 1);
    worktree.lock = -1;
    for (;;) {
        CLEANUP(fd_close) int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (caller >= 0)
            serve_one((struct filter_request){&worktree, reader, .arriving = arriving}, caller);
        else if (errno != EINTR && errno != ECONNABORTED)
            _exit(1);
    }
}

int keyed_service_start(const struct worktree *worktree, const struct worktree_reader *reader,
                        const char *arriving, struct manifest *manifest, struct keyed_service **out,
                        struct error *err)
{
    if (!keyed_any(worktree))
        return 0;
    struct keyed_service *service = *out = xcalloc(1, sizeof(*service));
    service->owner = getpid();
    service->socket =
        xasprintf("%s/filter-%08x.sock", worktree->layout.state, randombytes_random());
    CLEANUP(string_free) char *program = NULL;
    CLEANUP(fd_close) int listener = unix_socket_listen(service->socket, err);
    if (listener < 0 || file_real_path("/proc/self/exe", &program, err) < 0)
        return -1;
    manifest_add(manifest, MOUNT_READ, PROGRAM, program);
    manifest_add(manifest, MOUNT_SHARED, KEYED_SOCKET, service->socket);
    manifest_set_variable(manifest, PROGRAM_VARIABLE, PROGRAM);
    manifest_set_variable(manifest, KEYED_SOCKET_VARIABLE, KEYED_SOCKET);
    service->process = fork();
    if (service->process == 0)
        serve(*worktree, reader, arriving, listener, service->owner);
    return service->process < 0 ? error_errno(err, "cannot start a process") : 0;
}

void keyed_service_stop(struct keyed_service **service)
{
    struct keyed_service *stopped = TAKE(*service);
    if (!stopped)
        return;
    if (stopped->owner == getpid()) {
        if (stopped->process > 0 && kill(stopped->process, SIGKILL) == 0)
            waitpid(stopped->process, NULL, 0);
        unlink(stopped->socket);
    }
    free(stopped->socket);
    free(stopped);
}
