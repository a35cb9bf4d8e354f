#include "executor/egress/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "executor/egress/wire/sni_check.h"

#define SPLICE_BYTES (1 << 20)

/* Pipes count against a limit that all of the user's processes share, so an idle relay has none. */
#define IDLE_MS 1000

/* One direction. It reads only when it has passed on all that it read before. */
struct relay_direction {
    int from;
    int to;
    const char *name;    /* until the greeting has passed */
    struct buf greeting; /* all that came until then */
    size_t cleared;      /* how much of that may be sent */
    size_t sent;
    int pipe[2];
    size_t piped;
    bool drained; /* `from` has ended */
    bool done;
    bool broken;
};

static void set_reset_on_close(int socket, bool reset)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){reset, 0}, sizeof(struct linger));
}

void relay_prepare(int socket)
{
    set_reset_on_close(socket, true);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    fcntl(socket, F_SETFL, O_NONBLOCK);
}

static bool has_output(const struct relay_direction *flow)
{
    return flow->piped > 0 || flow->sent < flow->cleared;
}

static void close_pipe(struct relay_direction *flow)
{
    fd_close(&flow->pipe[0]);
    fd_close(&flow->pipe[1]);
}

static void flow_done(struct relay_direction *flow)
{
    close_pipe(flow);
    buf_done(&flow->greeting);
}

static ssize_t take_in(struct relay_direction *flow)
{
    if (flow->name) {
        char bytes[16384];
        ssize_t len = read(flow->from, bytes, sizeof(bytes));
        buf_add(&flow->greeting, bytes, len > 0 ? (size_t)len : 0);
        return len;
    }
    if (flow->pipe[0] < 0 && pipe2(flow->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    ssize_t len = splice(flow->from, NULL, flow->pipe[1], NULL, SPLICE_BYTES, SPLICE_F_NONBLOCK);
    flow->piped = len > 0 ? (size_t)len : 0;
    return len;
}

static ssize_t pass_on(struct relay_direction *flow)
{
    if (flow->piped == 0) {
        ssize_t len = write(flow->to, flow->greeting.data + flow->sent, flow->cleared - flow->sent);
        flow->sent += len > 0 ? (size_t)len : 0;
        return len;
    }
    ssize_t len = splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped, SPLICE_F_NONBLOCK);
    flow->piped -= len > 0 ? (size_t)len : 0;
    return len;
}

/* A failed write ends this flow alone: what the same peer sent before it left is still due. */
static int advance(struct relay_direction *flow, struct relay_direction *opposite,
                   struct error *err)
{
    if (!has_output(flow) && !flow->drained) {
        ssize_t len = take_in(flow);
        flow->drained = len == 0;
        if ((len < 0 && errno != EAGAIN) || (flow->drained && opposite->broken)) {
            flow->broken = flow->done = opposite->done = true;
            return 0;
        }
    }
    if (flow->name) {
        enum sni_check greeting =
            sni_check_judge(buf_span(&flow->greeting), flow->drained, flow->name, err);
        if (greeting == SNI_CHECK_REFUSED)
            return -1;
        flow->cleared = greeting == SNI_CHECK_INCOMPLETE ? flow->cleared : flow->greeting.len;
        flow->name = greeting == SNI_CHECK_PASSED ? NULL : flow->name;
    }
    if (has_output(flow) && pass_on(flow) < 0 && errno != EAGAIN) {
        flow->broken = flow->done = true;
    } else if (flow->drained && !has_output(flow)) {
        shutdown(flow->to, SHUT_WR);
        flow->done = true;
    }
    return 0;
}

static struct pollfd awaited(const struct relay_direction *flow)
{
    if (flow->done)
        return (struct pollfd){.fd = -1};
    return has_output(flow) ? (struct pollfd){flow->to, POLLOUT, 0}
                            : (struct pollfd){flow->from, POLLIN, 0};
}

int relay_run(int inside, int outside, int ending, const char *name, struct error *err)
{
    CLEANUP(flow_done) struct relay_direction out = {inside, outside, name, .pipe = {-1, -1}};
    CLEANUP(flow_done) struct relay_direction in = {outside, inside, .pipe = {-1, -1}};
    for (bool idle = true; !out.done || (!in.done && ending >= 0);) {
        struct pollfd sources[] = {awaited(&out), awaited(&in), {ending, POLLIN, 0}};
        idle = poll(sources, COUNT(sources), idle ? -1 : IDLE_MS) == 0;
        if (idle && out.piped == 0)
            close_pipe(&out);
        if (idle && in.piped == 0)
            close_pipe(&in);
        if ((sources[0].revents && advance(&out, &in, err) < 0) ||
            (sources[1].revents && !in.done && advance(&in, &out, err) < 0))
            return -1;
        ending = sources[2].revents ? -1 : ending;
    }
    /* A side that was sent everything, and then the end, gets what is still in the kernel. */
    set_reset_on_close(outside, !out.drained || out.broken);
    set_reset_on_close(inside, !in.drained || in.broken);
    return 0;
}
