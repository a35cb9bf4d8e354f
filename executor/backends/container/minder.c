#include "executor/backends/container/minder.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/unix_socket.h"
#include "executor/backends/container/lookout.h"
#include "executor/backends/container/streams.h"
#include "executor/backends/letter.h"
#include "executor/backends/namespaces.h"

#define START_PATIENCE_MS 60000
#define DELIVERY_MS 500
#define COMPLAINT_MAX_BYTES 1000

/* This long after a tree should have ended, init is given up and the engine is asked. */
#define END_PATIENCE_MS 5000

struct minder {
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
};

static char *read_complaints(const struct minder *minder)
{
    char text[COMPLAINT_MAX_BYTES];
    ssize_t len = pread(minder->complaints, text, sizeof(text), 0);
    return span_dup(span_trim((struct span){text, len > 0 ? (size_t)len : 0}));
}

static int await_init(struct minder *minder, int listener, struct message *ready, struct error *err)
{
    CLEANUP(fd_close) int client = (int)syscall(SYS_pidfd_open, minder->client, 0);
    struct pollfd sources[] = {
        {listener, POLLIN, 0}, {client, POLLIN, 0}, {SPOOL_CHANNEL_FD, POLLIN, 0}};
    poll(sources, COUNT(sources), START_PATIENCE_MS);
    if (sources[0].revents && (minder->init = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0 &&
        channel_receive(minder->init, ready, err) == 0)
        return 0;
    CLEANUP(string_free) char *said = read_complaints(minder);
    return error_set(err, ERR_UNSUPPORTED, "%s did not start the container: %s",
                     minder->engine->program, said[0] ? said : "it gave no reason");
}

static int start_container(struct minder *minder, struct message *ready, struct error *err)
{
    const struct manifest *manifest = minder->spec->manifest;
    CLEANUP(string_free) char *socket = path_join(minder->spool, BINDS_SOCKET);
    CLEANUP(string_free) char *root = path_join(minder->spool, BINDS_ROOT);
    CLEANUP(fd_close) int listener = unix_socket_listen(socket, err);
    CLEANUP(binds_done) struct binds binds = {0};
    CLEANUP(strings_done) struct strings followed = {0};
    CLEANUP(lookout_done) struct lookout lookout = LOOKOUT_INIT;
    if (listener < 0 ||
        binds_plan(manifest, minder->spool, minder->engine->image, &binds, err) < 0 ||
        binds_furnish(&binds, minder->spool, &followed, err) < 0 ||
        lookout_begin(&followed, &lookout, err) < 0)
        return -1;

    CLEANUP(strings_done) struct strings arguments = {0};
    engine_arguments(minder->engine, minder->name, root, &binds.list, &manifest->limits,
                     &binds.init, &arguments);
    if ((minder->complaints = memfd_create("complaints", MFD_CLOEXEC)) < 0)
        return error_errno(err, "cannot start the container engine");
    if ((minder->client = engine_spawn(&arguments, minder->complaints, err)) < 0 ||
        await_init(minder, listener, ready, err) < 0)
        return -1;
    return lookout_confirm(&lookout, err);
}

static bool can_enter(int network)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(!namespaces_enter_network(network));
    int status = 0;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/* An engine that has no control groups to use only warns, and goes on. */
static int require_limits(const struct minder *minder, bool has_own_kernel, struct error *err)
{
    const struct limits *limits = &minder->spec->manifest->limits;
    CLEANUP(string_free) char *said = read_complaints(minder);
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
    return 0;
}

static void shift_term(struct minder *minder, json_t *body)
{
    static const char *const keys[] = {"freeze_ms", "end_ms"};
    minder->end_ms = json_integer_value(json_object_get(body, "end_ms"));
    for (size_t i = 0; i < COUNT(keys); i++) {
        json_t *time = json_object_get(body, keys[i]);
        if (json_integer_value(time) < INT64_MAX / 2)
            json_integer_set(time, json_integer_value(time) + minder->skew_ms);
    }
}

static int send_letter(struct minder *minder, const struct message *ready, struct error *err)
{
    const struct manifest *manifest = minder->spec->manifest;
    bool has_own_kernel = ready->fd_count == 0;
    bool has_egress =
        manifest->egress != EGRESS_NONE && !has_own_kernel && can_enter(ready->fds[0]);
    if (manifest->egress == EGRESS_REQUIRED && !has_egress)
        return error_set(err, ERR_UNSUPPORTED, "the backend \"container\" cannot enforce %s %s",
                         manifest->egress_right,
                         has_own_kernel ? "with this runtime, whose network is its own"
                                        : "in a network that belongs to root; use Podman");
    CLEANUP(fd_close) int master = -1;
    if (require_limits(minder, has_own_kernel, err) < 0 ||
        (has_own_kernel && streams_replace(&minder->streams, &master, err) < 0))
        return -1;
    if (master >= 0)
        channel_send_fds(SPOOL_CHANNEL_FD, "terminal", NULL, &master, 1);

    json_t *letter = letter_write(minder->spec, NULL);
    json_put(letter, "limits", json_object());
    json_put(letter, "egress", json_integer(has_egress ? manifest->egress : EGRESS_NONE));
    json_put(letter, "has_image", json_boolean(minder->engine->image));
    shift_term(minder, letter);
    channel_send_fds(minder->init, "spec", letter, (int[]){0, 1, 2}, 3);
    return 0;
}

static void pass_on(int channel, struct message *message)
{
    CLEANUP(string_free) char *type = xstrdup(json_peek_text(message->body, "type"));
    channel_send_fds(channel, type, TAKE(message->body), message->fds, message->fd_count);
}

/* False once the supervisor has gone. */
static bool on_supervisor(struct minder *minder)
{
    CLEANUP(message_done) struct message message = {0};
    struct error ignored;
    if (channel_receive(SPOOL_CHANNEL_FD, &message, &ignored) < 0)
        return false;
    if (message_is(&message, "term"))
        shift_term(minder, message.body);
    if (message_is(&message, "kill"))
        minder->end_ms = clock_steady_ms();
    pass_on(minder->init, &message);
    return true;
}

/* A terminal that was opened out here sends its keys' signals to us. */
static void on_key(const struct minder *minder, int keys)
{
    struct signalfd_siginfo info;
    if (read(keys, &info, sizeof(info)) > 0)
        channel_send(minder->init, "signal", json_pack("{s:i}", "number", (int)info.ssi_signo));
}

/* A reader that has stalled holds up the run's end, as it would the command, and no longer. */
static void deliver_output(struct minder *minder)
{
    for (;;) {
        CLEANUP(fd_close) int copier = streams_pending(&minder->streams);
        struct pollfd sources[] = {{copier, POLLIN, 0}, {SPOOL_CHANNEL_FD, POLLIN, 0}};
        if (copier < 0 ||
            poll(sources, COUNT(sources), clock_timeout_ms(minder->end_ms + DELIVERY_MS)) <= 0 ||
            (sources[1].revents && !on_supervisor(minder)))
            return;
    }
}

static int relay(struct minder *minder, struct error *err)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGINT);
    sigaddset(&heard, SIGQUIT);
    CLEANUP(fd_close) int keys = signalfd(-1, &heard, SFD_CLOEXEC);
    for (;;) {
        struct pollfd sources[] = {
            {minder->init, POLLIN, 0}, {SPOOL_CHANNEL_FD, POLLIN, 0}, {keys, POLLIN, 0}};
        int64_t deadline_ms = minder->end_ms + END_PATIENCE_MS;
        if (poll(sources, COUNT(sources), clock_timeout_ms(deadline_ms)) == 0 &&
            clock_steady_ms() >= deadline_ms)
            return error_set(err, ERR_SYSTEM, "the container does not answer");
        if (sources[1].revents && !on_supervisor(minder))
            return 0;
        if (sources[2].revents)
            on_key(minder, keys);
        if (!sources[0].revents)
            continue;
        CLEANUP(message_done) struct message message = {0};
        if (channel_receive(minder->init, &message, err) < 0)
            return -1;
        bool ended = message_is(&message, "ended");
        if (ended)
            deliver_output(minder);
        pass_on(SPOOL_CHANNEL_FD, &message);
        if (ended)
            return 0;
    }
}

static int mind(struct minder *minder, struct error *err)
{
    CLEANUP(message_done) struct message ready = {0};
    if (start_container(minder, &ready, err) < 0)
        return -1;
    /* By the time that this has arrived, so it errs towards an earlier end. */
    minder->skew_ms = ready.fd_count > 0 ? 0 : message_number(&ready, "now_ms") - clock_steady_ms();
    int result = send_letter(minder, &ready, err);
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return result < 0 ? -1 : relay(minder, err);
}

void minder_main(const struct sandbox_spec *spec, const struct engine *engine,
                 const struct spool *spool, int channel)
{
    if (!spool_move_in(spool, "sandbox-minder", spec->stdio, channel))
        _exit(1);
    struct minder minder = {spec,
                            engine,
                            spool->path,
                            xasprintf("writ-%s", path_name(spool->path)),
                            .complaints = -1,
                            .init = -1};
    struct error err;
    int result = mind(&minder, &err);

    /* Init ends the tree when it loses us. A failure is told last, since we are killed for it. */
    fd_close(&minder.init);
    streams_stop(&minder.streams);
    if (minder.client > 0)
        engine_finish(engine, minder.name, minder.client, minder.complaints);
    spool_remove(spool);
    if (result < 0)
        channel_send_error(SPOOL_CHANNEL_FD, &err);
    _exit(0);
}
