#include "executor/egress/egress.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/egress/dispatcher.h"
#include "executor/egress/host_files.h"
#include "executor/egress/news.h"
#include "executor/egress/resolver.h"
#include "executor/run/run_state.h"

#define DELIVERY_MS 5000
#define ORDER_PATIENCE_US 250000

/* Runs that share a loopback each have a resolver, at this address plus a process id. */
#define JOINED_RESOLVERS (127U << 24 | 64U << 16)

static const struct rule *first_network_right(const struct grant *grant)
{
    const struct layer *bearer = &grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count; rule++)
        if ((rule->action == ACTION_NET || rule->action == ACTION_LISTEN) &&
            rule->effect != EFFECT_DENY)
            return rule;
    return NULL;
}

/* A socket stays in the network where it was made, and whoever holds it can connect it anew. */
static int require_no_network_stream(const struct order *order, struct error *err)
{
    for (size_t i = 0; i < COUNT(order->stdio) && !order->detach; i++) {
        int family = AF_UNIX;
        getsockopt(order->stdio[i], SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
        if (family != AF_UNIX)
            return error_set(err, ERR_USAGE,
                             "descriptor %zu is a network socket, with which the command could "
                             "reach any host; put a pipe between, as with `cat`",
                             i);
    }
    return 0;
}

int egress_open(struct run *run, struct manifest *manifest, struct error *err)
{
    if (require_no_network_stream(&run->order, err) < 0)
        return -1;
    const struct rule *right = first_network_right(run->lease.grant);
    if (right && !run->backend->has_egress)
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"%s\" cannot enforce %s:%s; use --backend native, or a "
                         "token without that right",
                         run->backend->name, action_name(right->action, NULL), right->pattern);
    if (!run->backend->has_egress)
        return 0;

    uint32_t resolver = run->order.join ? JOINED_RESOLVERS + (uint32_t)getpid() : INADDR_LOOPBACK;
    struct egress *egress = run->egress = xcalloc(1, sizeof(*egress));
    egress->resolver = endpoint_ipv4(resolver, RESOLVER_PORT);
    egress->channel = -1;
    manifest->egress = right ? EGRESS_REQUIRED : EGRESS_WANTED;
    if (right)
        manifest->egress_right =
            xasprintf("%s:%s", action_name(right->action, NULL), right->pattern);

    CLEANUP(string_free) char *directory = path_join(run->writ_home, "network");
    CLEANUP(string_free) char *file = NULL;
    if (host_files_add_resolver(manifest, directory, &egress->resolver, &file, err) < 0)
        return -1;
    egress->own_file = run->order.join ? TAKE(file) : NULL;
    if (host_files_add_authorities(manifest, run->lease.grant, directory, err) < 0)
        return -1;
    return host_files_add_hosts(manifest, directory, err);
}

void egress_add_door(struct run *run, struct manifest *manifest, struct egress_door door)
{
    *APPEND(run->egress->doors, run->egress->door_count) = door;
    manifest->egress = EGRESS_REQUIRED;
}

int egress_publish(struct run *run, struct error *err)
{
    if (!run->egress)
        return 0;
    struct ports *ports = &run->egress->ports;
    size_t known = ports->count;
    int result = ports_open(ports, run->lease.grant, err);
    for (const struct port *port = ports->items + known; port < ports->items + ports->count; port++)
        run_notice(run, "port %u is published at 127.0.0.1:%u", port->inside, port->outside);
    json_put(run->report, "ports", ports_to_json(ports));
    return result;
}

static void stop_dispatcher(struct egress *egress)
{
    if (egress->dispatcher > 0) {
        kill(egress->dispatcher, SIGKILL);
        waitpid(egress->dispatcher, NULL, 0);
    }
    egress->dispatcher = 0;
}

/* With the trap closed, its calls fail instead of waiting for ever. */
static void give_up(struct run *run, const char *cause)
{
    stop_dispatcher(run->egress);
    fd_close(&run->egress->channel);
    ports_done(&run->egress->ports);
    fd_close(&run->sandbox->trap);
    run_notice(run, "warning: the command can make no more connections: %s", cause);
}

static void start_dispatcher(struct run *run)
{
    struct egress *egress = run->egress;
    struct error err;
    CLEANUP(fd_close) int far_end = -1;
    if (channel_open(&egress->channel, &far_end, &err) < 0) {
        give_up(run, err.message);
        return;
    }
    struct timeval patience = {0, ORDER_PATIENCE_US};
    setsockopt(egress->channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    pid_t supervisor = getpid();
    egress->dispatcher = fork();
    if (egress->dispatcher < 0)
        give_up(run, "cannot start a process");
    if (egress->dispatcher != 0 || egress->channel < 0)
        return;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor)
        _exit(1);
    dispatcher_main(run, far_end);
}

/* A dispatcher that has missed an order would go on with rights that are gone. */
static void send_order(struct run *run, const char *type, json_t *body, const int *fd)
{
    if (!channel_send_fds(run->egress->channel, type, body, fd, fd != NULL))
        give_up(run, "the process that relays them does not answer");
}

int egress_fd(struct run *run)
{
    struct egress *egress = run->egress;
    if (!egress || run->sandbox->trap < 0)
        return -1;
    if (egress->ports.count > 0 && egress->dispatcher == 0)
        start_dispatcher(run);
    for (size_t i = 0; i < egress->ports.count; i++) {
        struct port *port = &egress->ports.items[i];
        if (port->listener >= 0)
            send_order(run, "publish", json_pack("{s:i}", "port", port->inside), &port->listener);
        fd_close(&port->listener);
    }
    return egress->dispatcher > 0 ? egress->channel : run->sandbox->trap;
}

void egress_serve(struct run *run)
{
    struct egress *egress = run->egress;
    struct pollfd trap = {run->sandbox->trap, POLLIN, 0};
    if (egress->dispatcher > 0 && news_take(egress->channel, run, &egress->notices))
        return;
    poll(&trap, 1, 0);
    if (trap.revents & POLLHUP)
        fd_close(&run->sandbox->trap); /* the last process of the sandbox has gone */
    else if (egress->dispatcher > 0)
        give_up(run, "the process that relays them has ended");
    else if (trap.revents & POLLIN)
        start_dispatcher(run);
}

void egress_follow(struct run *run)
{
    struct egress *egress = run->egress;
    if (!egress || run->sandbox->trap < 0)
        return;
    ports_prune(&egress->ports, run->lease.grant);
    struct error err;
    if (egress_publish(run, &err) < 0)
        run_notice(run, "warning: %s", err.message);
    if (egress->dispatcher > 0)
        send_order(run, "grant", json_pack("{s:O}", "grant", run->lease.grant_json), NULL);
}

static void await_delivery(struct run *run)
{
    struct lease *lease = &run->lease;
    struct egress *egress = run->egress;
    int64_t deadline_ms = clock_steady_ms() + DELIVERY_MS;
    const int64_t version = lease->version;
    channel_send(egress->channel, "finish", NULL);
    for (;;) {
        int64_t wake_ms = lease_keep(lease);
        if (lease->over || lease->version != version || clock_steady_ms() >= deadline_ms)
            return;
        struct pollfd sources[] = {{egress->channel, POLLIN, 0}, {lease_fd(lease), POLLIN, 0}};
        poll(sources, COUNT(sources),
             clock_timeout_ms(wake_ms < deadline_ms ? wake_ms : deadline_ms));
        if (sources[0].revents && !news_take(egress->channel, run, &egress->notices))
            return;
    }
}

void egress_finish(struct run *run, bool deliver)
{
    struct egress *egress = run->egress;
    if (!egress || egress->dispatcher == 0)
        return;
    if (deliver)
        await_delivery(run);
    stop_dispatcher(egress);

    /* The channel ends when the dispatcher's children have died too. */
    while (poll(&(struct pollfd){egress->channel, POLLIN, 0}, 1, ORDER_PATIENCE_US / 1000) > 0 &&
           news_take(egress->channel, run, &egress->notices))
        continue;
}

void egress_free(struct egress **egress)
{
    if (!*egress)
        return;
    stop_dispatcher(*egress);
    fd_close(&(*egress)->channel);
    ports_done(&(*egress)->ports);
    if ((*egress)->own_file)
        unlink((*egress)->own_file);
    free((*egress)->own_file);
    free((*egress)->doors);
    free(TAKE(*egress));
}
