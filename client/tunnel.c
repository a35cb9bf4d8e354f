#include "client/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/system/linux.h"
#include "base/system/unix_socket.h"
#include "client/tls.h"

#define NEAR_FD 3
#define RECORD_MAX_BYTES 16384

/* The first bytes that the tunnel sends. */
struct tunnel_result {
    int result;
    int cause; /* errno */
    struct error err;
};

/* Bytes on their way in one direction. More are read only when these have gone. */
struct tunnel_direction {
    char bytes[RECORD_MAX_BYTES];
    size_t start;
    size_t end;
    bool closed;
};

static bool is_empty(const struct tunnel_direction *lane)
{
    return lane->start == lane->end;
}

/* Each takes the result of a read or a write, and says whether anything changed. */
static bool filled(struct tunnel_direction *lane, ssize_t len)
{
    lane->start = 0;
    lane->end = len > 0 ? (size_t)len : 0;
    lane->closed = len == 0 || (len < 0 && errno != EAGAIN);
    return len > 0 || lane->closed;
}

static bool drained(struct tunnel_direction *lane, ssize_t len)
{
    if (len < 0 && errno == EAGAIN)
        return false;
    lane->start = len < 0 ? lane->end : lane->start + (size_t)len;
    lane->closed = len < 0;
    return true;
}

static bool step_up(struct tls *tls, struct tunnel_direction *up)
{
    if (!is_empty(up))
        return drained(up, tls_send(tls, up->bytes + up->start, up->end - up->start));
    if (up->closed || !filled(up, recv(NEAR_FD, up->bytes, sizeof(up->bytes), MSG_DONTWAIT)))
        return false;
    if (up->closed)
        tls_finish(tls);
    return true;
}

static bool step_down(struct tls *tls, struct tunnel_direction *down)
{
    if (is_empty(down))
        return filled(down, tls_receive(tls, down->bytes, sizeof(down->bytes)));
    return drained(down, send(NEAR_FD, down->bytes + down->start, down->end - down->start,
                              MSG_DONTWAIT | MSG_NOSIGNAL));
}

static void relay(struct tls *tls, int server)
{
    struct tunnel_direction up = {0};
    struct tunnel_direction down = {0};
    while (!down.closed) {
        bool moved = step_up(tls, &up);
        if (step_down(tls, &down) || moved)
            continue;
        int near = (is_empty(&up) && !up.closed ? POLLIN : 0) | (is_empty(&down) ? 0 : POLLOUT);
        int far = (is_empty(&down) ? POLLIN : 0) | (is_empty(&up) ? 0 : POLLOUT);
        struct pollfd ends[] = {{NEAR_FD, (short)near, 0}, {far ? server : -1, (short)far, 0}};
        if (poll(ends, COUNT(ends), -1) < 0 || (ends[0].revents & POLLHUP))
            return;
    }
}

/*
 * Away from the terminal's signals, the caller's descriptors, and variables such as SSLKEYLOGFILE.
 */
static bool stand_apart(int near)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fds[] = {null, null, null, [NEAR_FD] = near};
    sigset_t none;
    sigemptyset(&none);
    signal(SIGALRM, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    return setsid() >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 && clearenv() == 0 &&
           fds_arrange(fds, COUNT(fds));
}

static void serve(const struct address *address, const char *authorities, int timeout_ms)
{
    /* For a look-up that hangs after the parent has gone. */
    alarm((unsigned)timeout_ms / 1000 + 2);
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    struct tunnel_result outcome = {0};
    struct tls *tls = NULL;
    int server = address_connect(address, timeout_ms, &outcome.err);
    if (server < 0) {
        outcome.result = -1;
        outcome.cause = errno;
    } else if (tls_connect(server, address->host, authorities, clock_timeout_ms(deadline_ms), &tls,
                           &outcome.err) < 0) {
        outcome.result = error_wrap(&outcome.err, "cannot use the server at %s", address->url);
        outcome.cause = EPROTO;
    }
    alarm(0);
    if (send(NEAR_FD, &outcome, sizeof(outcome), MSG_NOSIGNAL) > 0 && outcome.result == 0)
        relay(tls, server);
}

int tunnel_start(const struct address *address, const char *authorities, int timeout_ms,
                 struct tunnel *out, struct error *err)
{
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    if (unix_socket_pair(&ours, &theirs, err) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        if (stand_apart(theirs))
            serve(address, authorities, timeout_ms);
        _exit(0);
    }
    int process = pid < 0 ? -1 : pid_open(pid);
    if (process < 0)
        return error_errno(err, "cannot start a process for TLS");
    *out = (struct tunnel){getpid(), process};
    return TAKE_FD(ours);
}

int tunnel_confirm(int fd, struct error *err)
{
    struct tunnel_result outcome;
    if (recv(fd, &outcome, sizeof(outcome), MSG_WAITALL) != (ssize_t)sizeof(outcome)) {
        errno = ETIMEDOUT;
        return error_set(err, ERR_UNREACHABLE, "the process for TLS ended before it had connected");
    }
    if (outcome.result < 0) {
        *err = outcome.err;
        errno = outcome.cause;
    }
    return outcome.result;
}

void tunnel_stop(struct tunnel *tunnel)
{
    if (!tunnel->parent)
        return;
    int cause = errno;
    if (tunnel->parent == getpid()) {
        pid_signal(tunnel->process, SIGKILL);
        while (waitid(WAIT_FOR_PIDFD, (id_t)tunnel->process, &(siginfo_t){0}, WEXITED) < 0 &&
               errno == EINTR)
            continue;
    }
    fd_close(&tunnel->process);
    tunnel->parent = 0;
    errno = cause;
}
