#include "executor/run/detached.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"

#define MAX_ATTACHED 16
#define TYPED_MAX_BYTES (1 << 20)
#define FIRST_ROWS 24
#define FIRST_COLUMNS 80

/* More than a terminal buffers. */
#define DRAIN_MAX_CHUNKS 32

/* The tags among the events. Those below them are places in `attached`. */
enum { LISTENER = MAX_ATTACHED, TERMINAL };

struct detached {
    const char *writ_home;
    const char *run;
    json_t *facts; /* for its record */
    char *path;
    int log;
    int model; /* a terminal that the sandbox's own is made after, or -1 */
    bool has_terminal;
    int listener;
    int events; /* an epoll instance */
    int attached[MAX_ATTACHED];

    struct sandbox *sandbox;
    struct buf typed; /* not yet taken by the terminal */
};

static bool watch(const struct detached *detached, int operation, int fd, uint32_t events,
                  uint64_t tag)
{
    return epoll_ctl(detached->events, operation, fd,
                     &(struct epoll_event){events, {.u64 = tag}}) == 0;
}

static int replace_streams(struct detached *detached, int stdio[3], struct error *err)
{
    CLEANUP(fd_close) int input = -1;
    if (detached->has_terminal ? openpty(&detached->model, &input, NULL, NULL,
                                         &(struct winsize){FIRST_ROWS, FIRST_COLUMNS, 0, 0}) < 0
                               : (input = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "cannot give the command its input");
    if (detached->has_terminal)
        fcntl(detached->model, F_SETFD, FD_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if ((stdio[fd] = fcntl(fd == 0 || detached->has_terminal ? input : detached->log,
                               F_DUPFD_CLOEXEC, 0)) < 0)
            return error_errno(err, "cannot give the command descriptor %d", fd);
    return dup2(detached->log, STDERR_FILENO) < 0 ? error_errno(err, "cannot write to the log") : 0;
}

int detached_open(struct order *order, const struct verified *verified, const char *run,
                  struct detached **out, struct error *err)
{
    struct detached *detached = *out = xmalloc(sizeof(*detached));
    *detached = (struct detached){
        verified->writ_home, run,         .path = run_log_path(verified->writ_home, run, RUN_LOG),
        .log = -1,           .model = -1, .has_terminal = order->tty,
        .listener = -1,      .events = -1};
    for (size_t i = 0; i < MAX_ATTACHED; i++)
        detached->attached[i] = -1;
    json_t *tokens = json_from_strings(&verified->claims.ancestors);
    json_array_insert_new(tokens, 0, json_bytes(verified->claims.id));
    detached->facts = json_pack("{s:o, s:o, s:o, s:b, s:b}", "tokens", tokens, "repo",
                                json_bytes(verified->repo), "home", json_bytes(verified->home),
                                "sandboxed", verified->backend->isolates, "terminal", order->tty);

    CLEANUP(string_free) char *directory = path_parent(detached->path);
    CLEANUP(string_free) char *socket = run_log_path(verified->writ_home, run, RUN_LOG_SOCKET);
    if (directory_make(directory, err) < 0 ||
        run_log_record(verified->writ_home, run, detached->facts, NULL, err) < 0 ||
        (detached->listener = unix_socket_listen(socket, err)) < 0)
        return -1;
    if ((detached->log = open(detached->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) <
            0 ||
        fcntl(detached->listener, F_SETFL, O_NONBLOCK) < 0 ||
        (detached->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        !watch(detached, EPOLL_CTL_ADD, detached->listener, EPOLLIN, LISTENER))
        return error_errno(err, "cannot create %s", detached->path);
    order_close_streams(order);
    return replace_streams(detached, order->stdio, err);
}

const char *detached_log(const struct detached *detached)
{
    return detached ? detached->path : NULL;
}

void detached_attach(struct detached *detached, struct sandbox *sandbox)
{
    if (!detached)
        return;
    detached->sandbox = sandbox;
    if (sandbox->terminal >= 0 && fcntl(sandbox->terminal, F_SETFL, O_NONBLOCK) == 0)
        watch(detached, EPOLL_CTL_ADD, sandbox->terminal, EPOLLIN, TERMINAL);
}

int detached_fd(const struct detached *detached)
{
    return detached ? detached->events : -1;
}

/* False when there is no more for now. */
static bool log_output(const struct detached *detached)
{
    char bytes[16384];
    struct error disk_is_full;
    ssize_t len = read(detached->sandbox->terminal, bytes, sizeof(bytes));
    if (len < 0 && errno != EAGAIN && errno != EINTR)
        watch(detached, EPOLL_CTL_DEL, detached->sandbox->terminal, 0, 0);
    return len > 0 &&
           fd_write_all(detached->log, (struct span){bytes, (size_t)len}, &disk_is_full) == 0;
}

static void pass_keys(struct detached *detached)
{
    int terminal = detached->sandbox->terminal;
    ssize_t len =
        detached->typed.len ? write(terminal, detached->typed.data, detached->typed.len) : 0;
    if (len > 0)
        buf_consume(&detached->typed, (size_t)len);
    watch(detached, EPOLL_CTL_MOD, terminal, EPOLLIN | (detached->typed.len ? EPOLLOUT : 0),
          TERMINAL);
}

static void resize(const struct sandbox *sandbox, const struct message *message)
{
    struct winsize size = {(unsigned short)message_number(message, "rows"),
                           (unsigned short)message_number(message, "columns"), 0, 0};
    /* A full-screen program draws itself again only for a size that is new. */
    ioctl(sandbox->terminal, TIOCSWINSZ,
          &(struct winsize){size.ws_row, (unsigned short)(size.ws_col + 1), 0, 0});
    ioctl(sandbox->terminal, TIOCSWINSZ, &size);
}

static void hear(struct detached *detached, int *channel)
{
    struct error gone;
    CLEANUP(message_done) struct message message = {0};
    (void)!channel_receive_now(*channel, &message, &gone);
    int64_t number = message_number(&message, "number");
    const char *hex = json_peek_text(message.body, "bytes");
    if (message_is(&message, "signal") && number > 0 && number < NSIG) {
        sandbox_signal(detached->sandbox, (int)number);
    } else if (message_is(&message, "size")) {
        resize(detached->sandbox, &message);
    } else if (message_is(&message, "keys") && detached->has_terminal &&
               detached->typed.len < TYPED_MAX_BYTES) {
        unsigned char keys[RUN_LOG_KEYS_BYTES];
        size_t len = 0;
        if (sodium_hex2bin(keys, sizeof(keys), hex, strlen(hex), NULL, &len, NULL) == 0)
            buf_add(&detached->typed, keys, len);
        pass_keys(detached);
    } else {
        watch(detached, EPOLL_CTL_DEL, *channel, 0, 0);
        fd_close(channel);
    }
}

static void take_caller(struct detached *detached)
{
    CLEANUP(fd_close) int channel = accept4(detached->listener, NULL, NULL, SOCK_CLOEXEC);
    for (size_t i = 0; i < MAX_ATTACHED && channel >= 0; i++)
        if (detached->attached[i] < 0 && watch(detached, EPOLL_CTL_ADD, channel, EPOLLIN, i))
            detached->attached[i] = TAKE_FD(channel);
    struct error full;
    error_format(&full, ERR_OVER_BUDGET, "%d others follow this run already", MAX_ATTACHED);
    if (channel >= 0)
        channel_send_error(channel, &full);
}

void detached_serve(struct detached *detached)
{
    struct epoll_event event;
    if (epoll_wait(detached->events, &event, 1, 0) != 1)
        return;
    /* A caller can be inside a sandbox. */
    channel_hurry(true);
    if (event.data.u64 == LISTENER)
        take_caller(detached);
    else if (event.data.u64 != TERMINAL)
        hear(detached, &detached->attached[event.data.u64]);
    else if (event.events == EPOLLOUT || !log_output(detached) || detached->typed.len)
        pass_keys(detached);
    channel_hurry(false);
}

void detached_drain(struct detached *detached)
{
    for (int i = 0; detached && detached->sandbox->terminal >= 0 && i < DRAIN_MAX_CHUNKS &&
                    log_output(detached);
         i++)
        continue;
}

static void tell_end(int *channel, const struct run_result *result)
{
    fcntl(*channel, F_SETFL, O_NONBLOCK);
    channel_send(*channel, "report", run_result_to_json(result));
    shutdown(*channel, SHUT_RDWR);
    fd_close(channel);
}

void detached_finish(struct detached *detached, const struct run_result *result)
{
    if (!detached || detached->listener < 0)
        return;
    struct error is_told_as_lost;
    (void)!run_log_record(detached->writ_home, detached->run, detached->facts, result,
                          &is_told_as_lost);
    CLEANUP(string_free)
    char *socket = run_log_path(detached->writ_home, detached->run, RUN_LOG_SOCKET);
    unlink(socket);
    shutdown(detached->listener, SHUT_RDWR);
    channel_hurry(true);
    for (int channel; (channel = accept4(detached->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        tell_end(&channel, result);
    for (size_t i = 0; i < MAX_ATTACHED; i++)
        if (detached->attached[i] >= 0)
            tell_end(&detached->attached[i], result);
    channel_hurry(false);
}

void detached_free(struct detached **detached)
{
    struct detached *freed = TAKE(*detached);
    if (!freed)
        return;
    for (size_t i = 0; i < MAX_ATTACHED; i++)
        fd_close(&freed->attached[i]);
    fd_close(&freed->listener);
    fd_close(&freed->events);
    fd_close(&freed->model);
    fd_close(&freed->log);
    json_free(&freed->facts);
    buf_done(&freed->typed);
    free(freed->path);
    free(freed);
}
