#include "executor/backends/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/namespaces.h"
#include "executor/backends/spare.h"
#include "jail/shared/mount_api.h"

/* How long init gets to end the tree before it is killed itself. */
#define INIT_PATIENCE_MS 1000
#define CLEARING_PATIENCE_MS 10000

/* With namespaces, the kernel reports init's death only after that of every process inside. */
static void reap_init(struct sandbox *sandbox)
{
    if (sandbox->init <= 0)
        return;
    while (waitpid(sandbox->init, NULL, 0) < 0 && errno == EINTR)
        continue;
    sandbox->init = 0;
}

static void end_without_word(struct sandbox *sandbox)
{
    if (sandbox->init > 0)
        kill(sandbox->init, SIGKILL);
    reap_init(sandbox);
    sandbox->ended = true;
    sandbox->end = (struct sandbox_end){.status = 128 + SIGKILL, .signaled = true};
}

static int add_advice(const struct sandbox_spec *spec, const struct jail_message *message,
                      struct error *err)
{
    uint32_t stage = message->type == JAIL_FAILED ? message->failure.stage : JAIL_STAGE_OTHER;
    if (stage == JAIL_STAGE_NAMESPACES)
        return namespaces_refused(err);
    if (stage == JAIL_STAGE_TRAP && spec->manifest->egress == EGRESS_REQUIRED)
        return error_wrap(err, "cannot give the sandbox its `net:` rights");
    if (stage == JAIL_STAGE_TRAP)
        return error_wrap(err, "the backend \"%s\" cannot watch the command", spec->backend->name);
    return -1;
}

static int use_pause(const struct sandbox_spec *spec, int channel, struct error *err)
{
    CLEANUP(jail_message_done) struct jail_message message = {0};
    if (jail_expect(channel, JAIL_PAUSED, &message, err) < 0)
        return add_advice(spec, &message, err);
    if (spec->on_pause(spec->pause_context, message.fds[0], message.fds[1], err) < 0)
        return -1;
    jail_send_fds(channel, JAIL_RESUME, NULL, 0);
    return 0;
}

static int await_start(const struct sandbox_spec *spec, struct sandbox *sandbox, struct error *err)
{
    if (spec->on_pause && use_pause(spec, sandbox->channel, err) < 0)
        return -1;
    /* Each of these comes at most once, and in the order of their numbers. */
    for (uint32_t last = 0; last != JAIL_STARTED;) {
        CLEANUP(jail_message_done) struct jail_message message = {0};
        if (jail_receive(sandbox->channel, &message, err) < 0)
            return add_advice(spec, &message, err);
        if (message.type <= last || message.type < JAIL_TERMINAL || message.type > JAIL_STARTED)
            return jail_unexpected(&message, err);
        last = message.type;
        if (last == JAIL_TERMINAL)
            sandbox->terminal = jail_message_take_fd(&message, 0);
        if (last != JAIL_BUILT)
            continue;
        sandbox->trap = jail_message_take_fd(&message, JAIL_BUILT_TRAP);
        sandbox->root = jail_message_take_fd(&message, JAIL_BUILT_ROOT);
        sandbox->mounts = jail_message_take_fd(&message, JAIL_BUILT_MOUNTS);
        sandbox->network = jail_message_take_fd(&message, JAIL_BUILT_NETWORK);
        if (sandbox->trap >= 0 && spec->on_trap)
            spec->on_trap(spec->context, sandbox);
    }
    return 0;
}

/* Either would lead out of the sandbox, to the host's files. */
static int require_streams(const int stdio[3], struct error *err)
{
    for (int i = 0; i < 3; i++)
        if (fd_is_directory(stdio[i]) || (fcntl(stdio[i], F_GETFL) & O_PATH))
            return error_set(err, ERR_USAGE, "descriptor %d is a directory or a path, not a stream",
                             i);
    return 0;
}

/*
 * Backends skip a mount whose source is gone, which for a stand-in would show what it covers. Other
 * writable ones are the private layer's, whose files a live run may remove.
 */
static int require_covers(const struct manifest *manifest, struct error *err)
{
    for (size_t i = 0; i < manifest->mount_count; i++) {
        const struct mount *mount = &manifest->mounts[i];
        struct stat status;
        if (!mount_is_moved(mount) ||
            (mount->kind != MOUNT_READ && strcmp(path_name(mount->path), ".git") != 0) ||
            lstat(mount->source, &status) == 0)
            continue;
        const struct mount *outer = manifest_outer(manifest, mount);
        if (outer && mount_is_bound(outer))
            return error_set(err, ERR_SYSTEM, "cannot cover %s, since %s is missing; try again",
                             mount->path, mount->source);
    }
    return 0;
}

static int start_init(const struct sandbox_spec *spec, struct sandbox *sandbox, struct error *err)
{
    if (spec->spare && spare_brief(spec->spare, spec)) {
        sandbox->channel = TAKE_FD(spec->spare->channel);
        sandbox->init = spec->spare->init;
        spec->spare->init = 0;
        return 0;
    }
    sandbox->init = spec->backend->start(spec, &sandbox->channel, err);
    return sandbox->init < 0 ? -1 : 0;
}

int sandbox_start(const struct sandbox_spec *spec, struct sandbox **out, struct error *err)
{
    CLEANUP(sandbox_free) struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
    *sandbox = (struct sandbox){spec->backend, .channel = -1, .terminal = -1, .network = -1,
                                .trap = -1,    .root = -1,    .mounts = -1,   .ended = true};
    if (require_streams(spec->stdio, err) < 0 || require_covers(spec->manifest, err) < 0 ||
        start_init(spec, sandbox, err) < 0)
        return -1;
    if (await_start(spec, sandbox, err) < 0) {
        /* The channel closes once the backend has cleared up. */
        shutdown(sandbox->channel, SHUT_WR);
        poll(&(struct pollfd){sandbox->channel, POLLRDHUP, 0}, 1, CLEARING_PATIENCE_MS);
        end_without_word(sandbox);
        return -1;
    }
    sandbox->ended = false;
    *out = TAKE(sandbox);
    return 0;
}

enum sandbox_event sandbox_next(struct sandbox *sandbox)
{
    CLEANUP(jail_message_done) struct jail_message message = {0};
    struct error ignored;
    switch (jail_receive(sandbox->channel, &message, &ignored) < 0 ? JAIL_FAILED : message.type) {
    case JAIL_SUSPENDED:
        return SANDBOX_SUSPENDED;
    case JAIL_FROZEN:
        return SANDBOX_FROZEN;
    case JAIL_THAWED:
        return SANDBOX_THAWED;
    case JAIL_ENDED:
        break;
    default:
        end_without_word(sandbox);
        return SANDBOX_ENDED;
    }

    int status = message.end.status;
    sandbox->ended = true;
    sandbox->end = (struct sandbox_end){
        .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
        .signaled = WIFSIGNALED(status),
        .overdue = message.end.overdue,
        .usage = message.end.usage,
    };
    return SANDBOX_ENDED;
}

void sandbox_signal(struct sandbox *sandbox, int signal_number)
{
    struct jail_message message = {.type = JAIL_SIGNAL};
    message.signal_number = signal_number;
    jail_send(sandbox->channel, &message);
}

void sandbox_extend(struct sandbox *sandbox, struct sandbox_term term)
{
    struct jail_message message = {.type = JAIL_TERM};
    message.term = term;
    jail_send(sandbox->channel, &message);
}

void sandbox_kill(struct sandbox *sandbox)
{
    if (!sandbox->ended)
        jail_send_fds(sandbox->channel, JAIL_KILL, NULL, 0);
    int64_t deadline_ms = clock_steady_ms() + INIT_PATIENCE_MS + sandbox->backend->slowness_ms;
    while (!sandbox->ended) {
        struct pollfd news = {.fd = sandbox->channel, .events = POLLIN};
        if (poll(&news, 1, clock_timeout_ms(deadline_ms)) > 0)
            sandbox_next(sandbox);
        else
            end_without_word(sandbox);
    }
}

void sandbox_free(struct sandbox **sandbox)
{
    if (!*sandbox)
        return;
    sandbox_kill(*sandbox);
    fd_close(&(*sandbox)->root);
    fd_close(&(*sandbox)->mounts);
    reap_init(*sandbox);
    fd_close(&(*sandbox)->channel);
    fd_close(&(*sandbox)->terminal);
    fd_close(&(*sandbox)->network);
    fd_close(&(*sandbox)->trap);
    free(TAKE(*sandbox));
}
