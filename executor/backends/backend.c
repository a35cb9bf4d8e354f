#include "executor/backends/backend.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "executor/backends/sandbox.h"

#define TRIAL_TIMEOUT_MS 30000
#define TRIAL_SCRIPT \
    "! (: <\"$0\") && ! (: >>/etc/passwd) && { (echo >\"$0\"); echo >\"${TMPDIR:-/tmp}/own\"; }"

const struct backend *const backends[] = {
    &backend_native,
    &backend_bubblewrap,
    &backend_landlock,
    &backend_container,
    &backend_seatbelt,
    &backend_none,
    NULL,
};

/* Our own helpers have no token that could name a weaker backend, and need one where it is all. */
static const struct backend *choose_for_helpers(void)
{
    struct error ignored;
    char *names[] = {(char *)backend_landlock.name, NULL};
    return backend_choose(&(struct strings){names, COUNT(names) - 1}, true, &ignored);
}

int backend_find(const char *name, const struct backend **out, struct error *err)
{
    if (!name) {
        *out = choose_for_helpers();
        return 0;
    }
    CLEANUP(buf_done) struct buf names = {0};
    for (size_t i = 0; backends[i]; i++) {
        buf_printf(&names, "%s%s", i ? ", " : "", backends[i]->name);
        if (strcmp(name, backends[i]->name) != 0)
            continue;
        const char *consent = getenv("WRIT_ALLOW_UNSANDBOXED");
        if (!backends[i]->isolates && !(consent && strcmp(consent, "1") == 0))
            return error_set(err, ERR_USAGE,
                             "the backend \"%s\" runs the command with no sandbox; set "
                             "WRIT_ALLOW_UNSANDBOXED=1 if you mean that",
                             backends[i]->name);
        *out = backends[i];
        return 0;
    }
    return error_set(err, ERR_USAGE, "unknown backend \"%s\"; the backends are: %s", name,
                     buf_text(&names));
}

static bool is_candidate(const struct backend *backend, const struct strings *named, bool wildcard)
{
    bool is_named = strings_contain(named, backend->name);
    switch (backend->preference) {
    case PREFER_IF_ALLOWED:
        return is_named || wildcard;
    case PREFER_IF_NAMED:
        return is_named;
    case PREFER_IF_ALONE:
        return is_named && named->count == 1 && !wildcard;
    default:
        return false;
    }
}

const struct backend *backend_choose(const struct strings *named, bool wildcard, struct error *why)
{
    const struct backend *candidates[COUNT(backends)] = {backends[0]};
    size_t count = 0;
    for (size_t i = 0; backends[i]; i++)
        if (is_candidate(backends[i], named, wildcard))
            candidates[count++] = backends[i];

    why->message[0] = '\0';
    for (size_t i = 0; i < count && count > 1; i++) {
        const struct backend *backend = candidates[i];
        struct error err;
        if ((backend->looks_usable && backend->looks_usable()) || backend_try(backend, &err) == 0)
            return backend;
        if (i == 0)
            error_format(why, err.code, "%s: %s", backend->name, err.message);
    }
    why->message[0] = '\0';
    return candidates[0];
}

bool backend_can_overlay(const struct backend *backend)
{
    return !backend->in_place && backend->can_guard && backend->can_guard();
}

const struct backend *backend_for_helpers(const struct backend *backend)
{
    if (!backend->isolates || backend->preference >= PREFER_IF_NAMED)
        return backend;
    return choose_for_helpers();
}

int backend_call(const struct backend *backend, const struct manifest *manifest,
                 const struct strings *command, const int stdio[3], int64_t timeout_ms, int *status,
                 struct error *err)
{
    struct sandbox_spec spec = {
        .backend = backend,
        .manifest = manifest,
        .command = command,
        .stdio = {stdio[0], stdio[1], stdio[2]},
        .network = -1,
        .term = {.freeze_ms = INT64_MAX, .end_ms = clock_steady_ms() + timeout_ms},
    };
    CLEANUP(sandbox_free) struct sandbox *sandbox = NULL;
    if (sandbox_start(&spec, &sandbox, err) < 0) {
        /* To our callers a helper that is missing or refused is a fault of the host. */
        err->code = err->code == ERR_UNSUPPORTED ? ERR_UNSUPPORTED : ERR_SYSTEM;
        return -1;
    }
    while (!sandbox->ended)
        sandbox_next(sandbox);
    if (sandbox->end.overdue)
        return error_set(err, ERR_SYSTEM, "%s did not finish within %" PRId64 " s",
                         command->items[0], timeout_ms / 1000);
    *status = sandbox->end.status;
    return 0;
}

/* Runs a shell that must write a temporary file of its own, and must not open one of the host's. */
int backend_try(const struct backend *backend, struct error *err)
{
    char canary[] = "/tmp/writ-canary-XXXXXX";
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    CLEANUP(fd_close) int file = mkostemp(canary, O_CLOEXEC);
    if (null < 0 || file < 0)
        return error_errno(err, "cannot create a canary file in /tmp");

    CLEANUP(manifest_done) struct manifest manifest = {0};
    manifest_add_system(&manifest);
    char *words[] = {"/bin/sh", "-c", TRIAL_SCRIPT, canary, NULL};
    struct strings command = {words, COUNT(words) - 1};
    int status = 0;
    int result = backend_call(backend, &manifest, &command, (int[]){null, null, null},
                              TRIAL_TIMEOUT_MS, &status, err);
    unlink(canary);
    if (result == 0 && (status != 0 || lseek(file, 0, SEEK_END) != 0))
        return error_set(err, ERR_UNSUPPORTED, "a trial command was not confined as it should be");
    return result;
}
