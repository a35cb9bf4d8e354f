#include "executor/backends/container/container_monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/linux.h"
#include "base/system/unix_socket.h"
#include "executor/backends/container/mount_watch.h"
#include "executor/backends/container/streams.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/namespaces.h"

#define START_PATIENCE_MS 60000
#define DELIVERY_MS 500
#define COMPLAINT_MAX_BYTES 1000

/* This long after a tree should have ended, init is given up and the engine is asked. */
#define END_PATIENCE_MS 5000

struct monitor {
    const struct sandbox_spec *spec;
    const struct engine *engine;
    const char *spool;
    char *name;
    int complaints;
    pid_t client; /* the engine's */
    int init;
    int64_t skew_ms; /* init's clock, less ours */
    int64_t end_ms;
    struct streams streams;
    enum jail_stage stage; /* in which the jail failed */
};

static char *read_complaints(const struct monitor *monitor)
{
    char text[COMPLAINT_MAX_BYTES];
    ssize_t len = pread(monitor->complaints, text, sizeof(text), 0);
    return span_dup(span_trim((struct span){text, len > 0 ? (size_t)len : 0}));
}

static int await_init(struct monitor *monitor, int listener, struct jail_message *ready,
                      struct error *err)
{
    CLEANUP(fd_close) int client = pid_open(monitor->client);
    struct pollfd sources[] = {
        {listener, POLLIN, 0}, {client, POLLIN, 0}, {SPOOL_CHANNEL_FD, POLLIN, 0}};
    poll(sources, COUNT(sources), START_PATIENCE_MS);
    if (sources[0].revents && (monitor->init = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0 &&
        jail_expect(monitor->init, JAIL_READY, ready, err) == 0)
        return 0;
    CLEANUP(string_free) char *said = read_complaints(monitor);
    return error_set(err, ERR_UNSUPPORTED, "%s did not start the container: %s",
                     monitor->engine->program, said[0] ? said : "it gave no reason");
}

static int start_container(struct monitor *monitor, struct jail_message *ready, struct error *err)
{
    const struct manifest *manifest = monitor->spec->manifest;
    CLEANUP(string_free) char *socket = path_join(monitor->spool, BINDS_SOCKET);
    CLEANUP(string_free) char *root = path_join(monitor->spool, BINDS_ROOT);
    CLEANUP(fd_close) int listener = unix_socket_listen(socket, err);
    CLEANUP(binds_done) struct binds binds = {0};
    CLEANUP(strings_done) struct strings followed = {0};
    CLEANUP(mount_watch_done) struct mount_watch mount_watch = MOUNT_WATCH_INIT;
    if (listener < 0 ||
        binds_plan(manifest, monitor->spool, monitor->engine->image, &binds, err) < 0 ||
        binds_furnish(&binds, monitor->spool, &followed, err) < 0 ||
        mount_watch_begin(&followed, &mount_watch, err) < 0)
        return -1;

    CLEANUP(strings_done) struct strings arguments = {0};
    engine_arguments(monitor->engine, monitor->name, root, &binds.list, &manifest->limits,
                     &binds.init, &arguments);
    if ((monitor->complaints = memfd_create("complaints", MFD_CLOEXEC)) < 0)
        return error_errno(err, "cannot start the container engine");
    if ((monitor->client = engine_spawn(&arguments, monitor->complaints, err)) < 0 ||
        await_init(monitor, listener, ready, err) < 0)
        return -1;
    return mount_watch_confirm(&mount_watch, err);
}

/* An engine that has no control groups to use only warns, and goes on. */
static int require_limits(const struct monitor *monitor, bool has_own_kernel, struct error *err)
{
    const struct limits *limits = &monitor->spec->manifest->limits;
    CLEANUP(string_free) char *said = read_complaints(monitor);
    if (limits_any(limits) && (strcasestr(said, "discarded") || strcasestr(said, "ignored")))
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"container\" cannot enforce %s here: %s",
                         limits->memory_bytes ? "--memory"
                         : limits->pids       ? "--pids"
                                              : "--cpu",
                         said);
    if (limits->pids && has_own_kernel)
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"container\" cannot enforce --pids with this runtime, whose "
                         "processes are not the host's");
    const struct manifest *manifest = monitor->spec->manifest;
    for (size_t i = 0; i < manifest->mount_count && has_own_kernel; i++)
        if (manifest->mounts[i].kind == MOUNT_DEVICE)
            return error_set(err, ERR_UNSUPPORTED,
                             "the backend \"container\" cannot give write:%s with this runtime, "
                             "whose devices are not the host's",
                             manifest->mounts[i].path);
    return 0;
}

static void shift_term(struct monitor *monitor, struct sandbox_term *term)
{
    monitor->end_ms = term->end_ms;
    term->freeze_ms += term->freeze_ms < INT64_MAX / 2 ? monitor->skew_ms : 0;
    term->end_ms += term->end_ms < INT64_MAX / 2 ? monitor->skew_ms : 0;
}

/* A listener is of use only to who can get at the container. `network` is -1 under gVisor. */
static int settle_trap(const struct manifest *manifest, int network, struct jail_manifest *input,
                       struct error *err)
{
    bool needs_egress = manifest->egress >= EGRESS_UNTRAPPED;
    if ((input->trap_filter.len == 0 && !needs_egress) ||
        (network >= 0 && namespaces_visit(network, NULL, NULL)))
        return 0;
    buf_done(&input->trap_filter);
    if (needs_egress)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"container\" cannot enforce %s %s",
                         manifest->egress_right,
                         network < 0 ? "with this runtime, whose network is its own"
                                     : "in a network that belongs to root; use Podman");
    if (input->trap_required)
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"container\" cannot watch the command %s",
                         network < 0 ? "with this runtime, whose kernel is its own; name it in "
                                       "WRIT_CONTAINER_RUNTIME"
                                     : "in a container that belongs to root; use Podman");
    return 0;
}

static int send_manifest(struct monitor *monitor, const struct jail_message *ready,
                         struct error *err)
{
    const struct manifest *manifest = monitor->spec->manifest;
    bool has_own_kernel = ready->fds[0] < 0;
    CLEANUP(jail_manifest_done) struct jail_manifest input = jail_input_begin(monitor->spec);
    CLEANUP(fd_close) int master = -1;
    if (settle_trap(manifest, ready->fds[0], &input, err) < 0 ||
        require_limits(monitor, has_own_kernel, err) < 0 ||
        (has_own_kernel && streams_replace(&monitor->streams, &master, err) < 0))
        return -1;
    if (master >= 0)
        jail_send_fds(SPOOL_CHANNEL_FD, JAIL_TERMINAL, &master, 1);

    /* The root is the image's, or else holds only mount points. */
    jail_manifest_add(&input, (struct step){STEP_ALLOW, LANDLOCK_READ, .path = "/"});
    jail_input_add_rules(manifest, NULL, &input);
    input.limits = (struct jail_limits){0}; /* the engine has them */
    strings_done(&input.cgroups);
    input.has_image = monitor->engine->image;
    shift_term(monitor, &input.term);
    return jail_input_send(monitor->init, (int[]){0, 1, 2}, JAIL_MANIFEST, &input, err);
}

/* False once the supervisor has gone. */
static bool on_supervisor(struct monitor *monitor)
{
    CLEANUP(jail_message_done) struct jail_message message = {0};
    struct error ignored;
    if (jail_receive(SPOOL_CHANNEL_FD, &message, &ignored) < 0)
        return false;
    if (message.type == JAIL_TERM)
        shift_term(monitor, &message.term);
    if (message.type == JAIL_KILL)
        monitor->end_ms = clock_steady_ms();
    jail_send(monitor->init, &message);
    return true;
}

/* A terminal that was opened out here sends its keys' signals to us. */
static void on_key(const struct monitor *monitor, int keys)
{
    struct signalfd_siginfo info;
    if (read(keys, &info, sizeof(info)) > 0)
        jail_send(monitor->init,
                  &(struct jail_message){JAIL_SIGNAL, .signal_number = (int32_t)info.ssi_signo});
}

/* A reader that has stalled holds up the run's end, as it would the command, and no longer. */
static void deliver_output(struct monitor *monitor)
{
    for (;;) {
        CLEANUP(fd_close) int copier = streams_pending(&monitor->streams);
        struct pollfd sources[] = {{copier, POLLIN, 0}, {SPOOL_CHANNEL_FD, POLLIN, 0}};
        if (copier < 0 ||
            poll(sources, COUNT(sources), clock_timeout_ms(monitor->end_ms + DELIVERY_MS)) <= 0 ||
            (sources[1].revents && !on_supervisor(monitor)))
            return;
    }
}

static int relay(struct monitor *monitor, struct error *err)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGINT);
    sigaddset(&heard, SIGQUIT);
    CLEANUP(fd_close) int keys = signalfd(-1, &heard, SFD_CLOEXEC);
    for (;;) {
        struct pollfd sources[] = {
            {monitor->init, POLLIN, 0}, {SPOOL_CHANNEL_FD, POLLIN, 0}, {keys, POLLIN, 0}};
        int64_t deadline_ms = monitor->end_ms + END_PATIENCE_MS;
        if (poll(sources, COUNT(sources), clock_timeout_ms(deadline_ms)) == 0 &&
            clock_steady_ms() >= deadline_ms)
            return error_set(err, ERR_SYSTEM, "the container does not answer");
        if (sources[1].revents && !on_supervisor(monitor))
            return 0;
        if (sources[2].revents)
            on_key(monitor, keys);
        if (!sources[0].revents)
            continue;
        CLEANUP(jail_message_done) struct jail_message message = {0};
        if (jail_receive(monitor->init, &message, err) < 0) {
            if (message.type == JAIL_FAILED)
                monitor->stage = (enum jail_stage)message.failure.stage;
            return -1;
        }
        bool ended = message.type == JAIL_ENDED;
        if (ended)
            deliver_output(monitor);
        jail_send(SPOOL_CHANNEL_FD, &message);
        if (ended)
            return 0;
    }
}

static int run_container(struct monitor *monitor, struct error *err)
{
    CLEANUP(jail_message_done) struct jail_message ready = {0};
    if (start_container(monitor, &ready, err) < 0)
        return -1;
    /* By the time that this has arrived, so it errs towards an earlier end. */
    monitor->skew_ms = ready.fds[0] >= 0 ? 0 : ready.now_ms - clock_steady_ms();
    int result = send_manifest(monitor, &ready, err);
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return result < 0 ? -1 : relay(monitor, err);
}

void container_monitor_main(const struct sandbox_spec *spec, const struct engine *engine,
                            const struct spool *spool, int channel)
{
    if (!spool_move_in(spool, "sandbox-monitor", spec->stdio, channel, -1))
        _exit(1);
    struct monitor monitor = {spec,
                              engine,
                              spool->path,
                              xasprintf("writ-%s", path_name(spool->path)),
                              .complaints = -1,
                              .init = -1};
    struct error err;
    int result = run_container(&monitor, &err);

    /* Init ends the tree when it loses us. A failure is told last, since we are killed for it. */
    fd_close(&monitor.init);
    streams_stop(&monitor.streams);
    if (monitor.client > 0)
        engine_finish(engine, monitor.name, monitor.client, monitor.complaints);
    spool_remove(spool);
    if (result < 0)
        jail_send_failure(SPOOL_CHANNEL_FD, monitor.stage, &err);
    _exit(0);
}
