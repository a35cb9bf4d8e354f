#include "executor/egress/outbound.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/egress/dial.h"
#include "executor/egress/events.h"
#include "executor/egress/inside.h"
#include "executor/egress/proxy.h"
#include "executor/egress/reach.h"
#include "executor/egress/relay.h"

struct passage {
    struct outbound *outbound;
    char *resource; /* "HOST:PORT", as it is judged and reported */
    int theirs;     /* the command's socket, until its connect() has returned */
    int inside;     /* our end of that, from then on */
    int outside;
};

static void passage_done(struct passage *passage)
{
    string_free(&passage->resource);
    fd_close(&passage->theirs);
    fd_close(&passage->inside);
    fd_close(&passage->outside);
}

/* The command's thread waits until this, deaf to signals, so it comes before anything slow. */
static int let_connect(struct passage *passage, struct error *err)
{
    const struct outbound *outbound = passage->outbound;
    if (passage->inside >= 0)
        return 0;
    int result = 0;
    passage->inside = inside_pair(outbound->network, passage->theirs, &outbound->wanted, &result);
    if (passage->inside < 0)
        return error_errno(err, "cannot take over the connection to %s", passage->resource);
    relay_prepare(passage->inside);
    fd_close(&passage->theirs);
    trap_answer(outbound->trap, outbound->call.id, result);
    return 0;
}

struct asked_host {
    int news;
    const char *resource;
};

static void tell_of_ask(void *context, json_t *approval)
{
    const struct asked_host *asked = context;
    egress_event_of_ask(asked->news, asked->resource, json_peek_text(approval, "id"));
}

static int get_approval(struct passage *passage, const char *resource, struct error *err)
{
    const struct outbound *outbound = passage->outbound;
    if (let_connect(passage, err) < 0)
        return -1;
    struct ask_waiter waiter = {tell_of_ask,
                                &(struct asked_host){outbound->news, resource},
                                {{passage->inside, 0, 0}, {outbound->ending, POLLIN, 0}}};
    struct ask_question question = {.action = "net", .resource = resource};
    return lease_ask(outbound->lease, outbound->ask, &question, &waiter, NULL, err);
}

static enum effect judge_address(const struct outbound *outbound, const struct endpoint *address,
                                 struct error *why)
{
    return reach_address(outbound->grant, address, outbound->name, why);
}

/* Our grant may be out of date by now, so nothing is relayed before the dispatcher agrees. */
static void claim(const struct outbound *outbound, const struct endpoint *address)
{
    struct error ignored;
    struct outbound_claim claim = {getpid(), *address, judge_address(outbound, address, &ignored)};
    sigset_t go_on;
    sigemptyset(&go_on);
    sigaddset(&go_on, OUTBOUND_GO_ON);
    if (sigprocmask(SIG_BLOCK, &go_on, NULL) < 0 ||
        write(outbound->claims, &claim, sizeof(claim)) < 0 || sigwait(&go_on, &(int){0}) != 0)
        _exit(1);
}

/* If no address is allowed, the first that asks is put up for approval. */
static int sift(struct passage *passage, struct addresses *addresses, struct error *err)
{
    const struct outbound *outbound = passage->outbound;
    enum effect effect = reach_sift(outbound->grant, addresses, err);
    if (effect == EFFECT_ALLOW)
        return 0;
    if (effect == EFFECT_DENY)
        return error_wrap(err, "%s leads to an address that is not granted", outbound->name);
    addresses->count = 1;
    CLEANUP(string_free) char *spelling = reach_spelling(outbound->grant, &addresses->items[0]);
    return get_approval(passage, spelling, err);
}

/* The addresses that were judged are the ones dialled: the name is never resolved again. */
static int find_addresses(struct passage *passage, bool proxied, struct addresses *out,
                          struct error *err)
{
    const struct outbound *outbound = passage->outbound;
    const struct endpoint *wanted = &outbound->wanted;
    if (!outbound->name) {
        int other_family = endpoint_family(wanted) == AF_INET ? AF_INET6 : AF_INET;
        struct endpoint twin = endpoint_localhost(other_family, wanted->port);
        struct error ignored;
        out->items[out->count++] = *wanted;
        if (endpoint_is_localhost(wanted) &&
            judge_address(outbound, &twin, &ignored) >= judge_address(outbound, wanted, &ignored))
            out->items[out->count++] = twin;
        return 0;
    }
    /* Behind a proxy, outside names often do not resolve, or only after a long wait. */
    if (proxied)
        setenv("RES_OPTIONS", "timeout:1 attempts:1", 0);
    if (dial_resolve(outbound->name, wanted->port, out, err) < 0)
        return proxied ? 0 : -1;
    return dial_mark_own(out->items, out->count, err) < 0 ? -1 : sift(passage, out, err);
}

static int connect_outside(struct passage *passage, struct error *err)
{
    const struct outbound *outbound = passage->outbound;
    bool on_host = endpoint_class(&outbound->wanted) == ADDRESS_LOOPBACK;
    const char *proxy = on_host ? NULL : proxy_choose(passage->resource);
    struct addresses addresses = {0};
    if ((!on_host && let_connect(passage, err) < 0) ||
        find_addresses(passage, proxy, &addresses, err) < 0)
        return -1;

    struct endpoint reached = addresses.count > 0 ? addresses.items[0] : outbound->wanted;
    if (proxy && endpoint_class(&reached) != ADDRESS_LOOPBACK)
        passage->outside = proxy_tunnel(proxy, passage->resource, err);
    else if ((passage->outside = dial_any(&addresses, &reached)) < 0)
        error_format_errno(err, "cannot connect to %s", passage->resource);
    if (passage->outside < 0)
        return -1;
    claim(outbound, &reached);
    return 0;
}

static int open_way(struct passage *passage, struct error *err)
{
    const struct outbound *outbound = passage->outbound;
    if (outbound->door)
        return (passage->outside = outbound->door->open(outbound->lease, err)) < 0 ? -1 : 0;

    enum effect effect = outbound->name ? reach_host(outbound->grant, passage->resource, err)
                                        : judge_address(outbound, &outbound->wanted, err);
    if (effect == EFFECT_DENY ||
        (effect == EFFECT_ASK && get_approval(passage, passage->resource, err) < 0) ||
        connect_outside(passage, err) < 0)
        return -1;
    egress_event_of_connection(outbound->news, passage->resource);
    return 0;
}

static int carry(struct passage *passage, struct error *err)
{
    struct outbound *outbound = passage->outbound;
    if (passage->theirs < 0 && passage->inside < 0)
        return error_errno(err, "cannot take over the connection to %s", passage->resource);
    if ((!outbound->name && dial_mark_own(&outbound->wanted, 1, err) < 0) ||
        open_way(passage, err) < 0 || let_connect(passage, err) < 0)
        return -1;
    relay_prepare(passage->outside);
    return relay_run(passage->inside, passage->outside, outbound->ending, outbound->name, err);
}

static bool is_unconnected_tcp(int socket)
{
    struct tcp_info info = {0};
    return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) == 0 &&
           info.tcpi_state == TCP_CLOSE;
}

/* The kernel has the right answer for a datagram, a second connect() and a server inside. */
static bool is_for_kernel(const struct outbound *outbound, int theirs)
{
    if (!is_unconnected_tcp(theirs))
        return true;
    return !outbound->door && endpoint_class(&outbound->wanted) == ADDRESS_LOOPBACK &&
           inside_serves(outbound->network, outbound->wanted.port);
}

static char *resource_of(const struct outbound *outbound)
{
    if (outbound->name)
        return xasprintf("%s:%u", outbound->name, outbound->wanted.port);
    char *spelling = reach_spelling(outbound->grant, &outbound->wanted);
    return spelling ? spelling : endpoint_text(&outbound->wanted);
}

void outbound_serve(struct outbound *outbound)
{
    CLEANUP(passage_done)
    struct passage passage = {outbound, resource_of(outbound), -1, outbound->accepted, -1};
    if (passage.inside >= 0)
        relay_prepare(passage.inside);
    else
        passage.theirs = trap_take_socket(outbound->trap, &outbound->call);
    struct error err;
    if (passage.theirs >= 0 && is_for_kernel(outbound, passage.theirs)) {
        trap_let_through(outbound->trap, &outbound->call, true);
    } else if (carry(&passage, &err) < 0) {
        /* The report has it before the command can learn of it and end. */
        egress_event_of_failure(outbound->news, passage.resource, &err);
        trap_answer(outbound->trap, outbound->call.id,
                    err.code == ERR_DENIED ? EACCES : ECONNREFUSED);
    }
}

void outbound_refuse(const struct outbound *outbound)
{
    CLEANUP(fd_close) int theirs = trap_take_socket(outbound->trap, &outbound->call);
    struct error why;
    if (is_unconnected_tcp(theirs) &&
        judge_address(outbound, &outbound->wanted, &why) == EFFECT_DENY) {
        CLEANUP(string_free) char *resource = xasprintf("localhost:%u", outbound->wanted.port);
        egress_event_of_failure(outbound->news, resource, &why);
    }
    /* The sandbox's own server may be up by now, so the kernel still has the last word. */
    trap_let_through(outbound->trap, &outbound->call, true);
}
