#include "executor/backends/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/namespaces.h"
#include "executor/backends/scratch.h"
#include "executor/backends/spare_sandbox.h"
#include "jail/shared/mount_api.h"
#include "jail/shared/process.h"

/* How long init gets to end the tree before it is killed itself. */
#define INIT_PATIENCE_MS 1000
#define CLEARING_PATIENCE_MS 10000
#define ENTRY_PATIENCE_S 10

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
    sandbox->end = (struct sandbox_end){.status = 128 + SIGKILL, .signaled = true, .unheard = true};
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
    int root = message.fds[0];
    int mounts = message.fds[1];
    if ((spec->backend->needs_resizing && scratch_resize(spec->manifest, root, mounts, err) < 0) ||
        (spec->on_pause &&
         spec->on_pause(spec->pause_context, root, mounts, message.fds[2], err) < 0))
        return -1;
    jail_send_fds(channel, JAIL_RESUME, NULL, 0);
    return 0;
}

static int await_start(const struct sandbox_spec *spec, struct sandbox *sandbox, struct error *err)
{
    if ((spec->on_pause || spec->backend->needs_resizing) &&
        use_pause(spec, sandbox->channel, err) < 0)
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
    if (spec->spare && spare_sandbox_brief(spec->spare, spec)) {
        sandbox->channel = TAKE_FD(spec->spare->channel);
        sandbox->init = spec->spare->init;
        spec->spare->init = 0;
        return 0;
    }
    sandbox->init = spec->backend->start(spec, &sandbox->channel, err);
    return sandbox->init < 0 ? -1 : 0;
}

static struct sandbox *sandbox_new(const struct backend *backend)
{
    struct sandbox *sandbox = xmalloc(sizeof(*sandbox));
    *sandbox = (struct sandbox){backend,    .channel = -1, .terminal = -1, .network = -1,
                                .trap = -1, .root = -1,    .mounts = -1,   .ended = true};
    return sandbox;
}

int sandbox_start(const struct sandbox_spec *spec, struct sandbox **out, struct error *err)
{
    CLEANUP(sandbox_free) struct sandbox *sandbox = sandbox_new(spec->backend);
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

void sandbox_admit(struct sandbox *session, int far_end)
{
    jail_send_fds(session->channel, JAIL_ENTER, &far_end, 1);
}

/* The session's other commands must never hold the caller's terminal, so only a gap goes in. */
static int send_streams(const int stdio[3], struct sandbox *sandbox, struct error *err)
{
    int fds[3];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = isatty(stdio[i]) ? -1 : stdio[i];
    jail_send_fds(sandbox->channel, JAIL_STREAMS, fds, COUNT(fds));
    if (fds[0] >= 0 && fds[1] >= 0 && fds[2] >= 0)
        return 0;

    CLEANUP(jail_message_done) struct jail_message message = {0};
    if (jail_expect(sandbox->channel, JAIL_TERMINAL, &message, err) < 0)
        return -1;
    if (ioctl(message.fds[0], TIOCGPTN, &(unsigned){0}) < 0)
        return jail_unexpected(&message, err);
    sandbox->terminal = jail_message_take_fd(&message, 0);
    return process_imitate_terminal(sandbox->terminal, stdio, err);
}

int sandbox_enter(const struct sandbox_spec *spec, int *channel, struct sandbox **out,
                  struct error *err)
{
    CLEANUP(sandbox_free) struct sandbox *sandbox = sandbox_new(spec->backend);
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(spec);
    CLEANUP(jail_message_done) struct jail_message started = {0};
    sandbox->channel = TAKE_FD(*channel);
    struct timeval patience = {.tv_sec = ENTRY_PATIENCE_S};
    setsockopt(sandbox->channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (require_streams(spec->stdio, err) < 0 || send_streams(spec->stdio, sandbox, err) < 0 ||
        jail_input_send(sandbox->channel, NULL, JAIL_MANIFEST, &input, err) < 0)
        return -1;
    /* A command can stop or kill its monitor at once, so only a failure shows that none runs. */
    int64_t deadline_ms = MIN(clock_steady_ms() + ENTRY_PATIENCE_S * 1000LL, spec->term.end_ms);
    if (poll(&(struct pollfd){sandbox->channel, POLLIN, 0}, 1, clock_timeout_ms(deadline_ms)) > 0 &&
        jail_expect(sandbox->channel, JAIL_STARTED, &started, err) < 0 &&
        started.type == JAIL_FAILED)
        return -1;
    /* From here on a message is awaited only once it has begun to come. */
    if (fcntl(sandbox->channel, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "cannot watch the command");
    sandbox->ended = false;
    *out = TAKE(sandbox);
    return 0;
}

enum sandbox_event sandbox_next(struct sandbox *sandbox)
{
    CLEANUP(jail_message_done) struct jail_message message = {0};
    struct error ignored;
    switch (jail_receive(sandbox->channel, &message, &ignored) < 0 ? JAIL_FAILED : message.type) {
    case JAIL_STARTED:
        return SANDBOX_STARTED;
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

    /* Whoever lets go last waits for the unmounting. Init has nothing else left to do. */
    fd_close(&sandbox->root);
    fd_close(&sandbox->mounts);
    int status = message.end.status;
    sandbox->ended = true;
    sandbox->end = (struct sandbox_end){
        .status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
        .signaled = WIFSIGNALED(status),
        .overdue = message.end.overdue,
        .usage = message.end.usage,
        .left_processes = message.end.left_processes,
    };
    memcpy(sandbox->end.directory, message.end.directory, JAIL_DIRECTORY_BYTES - 1);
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
    if (!sandbox->ended || sandbox->end.left_processes)
        jail_send_fds(sandbox->channel, JAIL_KILL, NULL, 0);
    int64_t deadline_ms = clock_steady_ms() + INIT_PATIENCE_MS + sandbox->backend->slowness_ms;
    while (!sandbox->ended || sandbox->end.left_processes) {
        struct pollfd news = {.fd = sandbox->channel, .events = POLLIN};
        if (clock_steady_ms() < deadline_ms && poll(&news, 1, clock_timeout_ms(deadline_ms)) > 0)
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
