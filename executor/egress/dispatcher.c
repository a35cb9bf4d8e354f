#include "executor/egress/dispatcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "executor/egress/events.h"
#include "executor/egress/inside.h"
#include "executor/egress/listeners.h"
#include "executor/egress/ports.h"
#include "executor/egress/reach.h"
#include "executor/egress/relay.h"
#include "executor/egress/resolver.h"

struct egress_connection {
    pid_t pid;
    uint64_t call;               /* that the child must answer */
    char *host;                  /* "NAME:PORT" for one that was made by name */
    struct outbound_claim claim; /* its pid is 0 until it has come */
    uint16_t published;          /* the port inside, for one that came from the host */
};

struct dispatcher {
    const struct dispatcher_setting *setting;
    struct outbound shared; /* what every child gets */
    struct grant *grant;
    int children; /* a signalfd */
    int claims;   /* the other ends of the pipes in `shared` */
    int ending;
    int host_listeners; /* listeners.h; each is -1 until it is needed */
    int own_listeners;
    struct resolver resolver;
    struct ports ports;
    struct egress_connection connections[DISPATCHER_MAX_CONNECTIONS];
    size_t connection_count;
};

/* Like fork(). The child keeps `client`, which may be -1, and what all children share. */
static pid_t start_child(struct dispatcher *dispatcher, struct egress_connection connection,
                         int client)
{
    const struct outbound *shared = &dispatcher->shared;
    pid_t parent = getpid();
    errno = EMFILE;
    connection.pid = dispatcher->connection_count < DISPATCHER_MAX_CONNECTIONS ? fork() : -1;
    if (connection.pid > 0) {
        dispatcher->connections[dispatcher->connection_count++] = connection;
    } else if (connection.pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(1);
        int kept[] = {shared->trap,   shared->network, shared->news,
                      shared->claims, shared->ending,  client};
        fds_close_except(kept, COUNT(kept));
    } else {
        struct error why;
        error_format_errno(&why, "cannot serve one more connection; a run may have %d at once",
                           DISPATCHER_MAX_CONNECTIONS);
        egress_event_offer_failure(shared->news, "*", &why);
        free(connection.host);
    }
    return connection.pid;
}

/* The sandbox's loopback is its own, but for doors and the ports that the grant names. */
static bool leads_out(const struct dispatcher *dispatcher, struct outbound *outbound)
{
    const struct dispatcher_setting *setting = dispatcher->setting;
    if (endpoint_class(&outbound->wanted) != ADDRESS_LOOPBACK) {
        outbound->name = resolver_name_of(&dispatcher->resolver, &outbound->wanted);
        return true;
    }
    for (size_t i = 0; i < setting->door_count; i++)
        if (endpoint_equals(&setting->doors[i].address, &outbound->wanted))
            outbound->door = &setting->doors[i];
    CLEANUP(string_free) char *spelling = reach_spelling(outbound->grant, &outbound->wanted);
    return outbound->door || spelling;
}

/* Then the command most likely means the host's service, and is not waiting for its own. */
static bool is_only_on_host(struct dispatcher *dispatcher, const struct endpoint *wanted)
{
    if (!endpoint_is_localhost(wanted) || wanted->port == 0)
        return false;
    if (dispatcher->host_listeners < 0)
        dispatcher->host_listeners = listeners_open(-1);
    if (!listeners_serve(dispatcher->host_listeners, wanted->port))
        return false;
    if (dispatcher->own_listeners < 0)
        dispatcher->own_listeners = listeners_open(dispatcher->shared.network);
    return dispatcher->own_listeners >= 0 &&
           !listeners_serve(dispatcher->own_listeners, wanted->port);
}

static void keep_inside(struct dispatcher *dispatcher, const struct outbound *outbound)
{
    bool is_refused = is_only_on_host(dispatcher, &outbound->wanted);
    if (!is_refused && trap_let_through(outbound->trap, &outbound->call, false))
        return;
    pid_t pid = start_child(dispatcher, (struct egress_connection){.call = outbound->call.id}, -1);
    if (pid == 0) {
        if (is_refused)
            outbound_refuse(outbound);
        else
            trap_let_through(outbound->trap, &outbound->call, true);
        _exit(0);
    }
    if (pid < 0)
        trap_answer(outbound->trap, outbound->call.id, EAGAIN);
}

/* False if no process could be had for it. */
static bool serve_outbound(struct dispatcher *dispatcher, struct outbound *outbound)
{
    char *host = outbound->name ? xasprintf("%s:%u", outbound->name, outbound->wanted.port) : NULL;
    pid_t pid = start_child(dispatcher, (struct egress_connection){.call = outbound->call.id, host},
                            outbound->accepted);
    if (pid == 0) {
        outbound_serve(outbound);
        _exit(0);
    }
    return pid > 0;
}

static void on_call(struct dispatcher *dispatcher)
{
    struct outbound outbound = dispatcher->shared;
    struct trapped *call = &outbound.call;
    if (read(dispatcher->setting->calls, call, sizeof(*call)) != sizeof(*call))
        return;
    if (!endpoint_from_socket(call->address, call->address_len, &outbound.wanted) ||
        outbound.wanted.port == 0 || !leads_out(dispatcher, &outbound))
        keep_inside(dispatcher, &outbound);
    else if (!serve_outbound(dispatcher, &outbound))
        trap_answer(outbound.trap, call->id, EAGAIN);
}

/* False if no connection was waiting. One that is not served is reset. */
static bool on_entrance(struct dispatcher *dispatcher, const struct entrance *entrance)
{
    struct outbound outbound = dispatcher->shared;
    CLEANUP(fd_close) int accepted = entrance_accept(entrance, &outbound.wanted);
    outbound.accepted = accepted;
    if (accepted >= 0 &&
        !(leads_out(dispatcher, &outbound) && serve_outbound(dispatcher, &outbound)))
        relay_prepare(accepted);
    return accepted >= 0;
}

/* The command may have connected, sent and ended before its connection was accepted. */
static void finish(struct dispatcher *dispatcher)
{
    const struct entrances *entrances = dispatcher->setting->entrances;
    for (size_t i = 0; i < entrances->count; i++)
        while (on_entrance(dispatcher, &entrances->items[i]))
            continue;
    fd_close(&dispatcher->ending);
}

static void on_visitor(struct dispatcher *dispatcher, const struct port *port)
{
    CLEANUP(fd_close) int visitor = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC);
    if (visitor < 0 ||
        start_child(dispatcher, (struct egress_connection){.published = port->inside}, visitor) !=
            0)
        return;
    relay_prepare(visitor);
    int inside = inside_connect(dispatcher->shared.network, port->inside);
    if (inside < 0)
        _exit(1);
    relay_prepare(inside);
    struct error ignored;
    _exit(relay_run(inside, visitor, dispatcher->shared.ending, NULL, &ignored) < 0);
}

static struct egress_connection *connection_of(struct dispatcher *dispatcher, pid_t pid)
{
    for (size_t i = 0; i < dispatcher->connection_count; i++)
        if (dispatcher->connections[i].pid == pid)
            return &dispatcher->connections[i];
    return NULL;
}

static void on_child(struct dispatcher *dispatcher)
{
    struct signalfd_siginfo info;
    if (read(dispatcher->children, &info, sizeof(info)) < 0)
        return;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        struct egress_connection *connection = connection_of(dispatcher, pid);
        if (!connection->published)
            trap_answer(dispatcher->shared.trap, connection->call, ECONNREFUSED);
        free(connection->host);
        *connection = dispatcher->connections[--dispatcher->connection_count];
    }
}

/* What was allowed and now asks has lost its right too: nobody has approved it. */
static void review(const struct dispatcher *dispatcher, const struct egress_connection *connection,
                   const struct grant *before)
{
    const struct grant *grant = dispatcher->shared.grant;
    const struct outbound_claim *claim = &connection->claim;
    struct error why;
    struct error ignored;
    bool lost = (connection->host && reach_host(grant, connection->host, &why) <
                                         reach_host(before, connection->host, &ignored)) ||
                (claim->pid &&
                 reach_address(grant, &claim->address, connection->host, &why) < claim->effect);
    if (lost) {
        CLEANUP(string_free) char *address = endpoint_text(&claim->address);
        error_format_context(&why, "cut a connection");
        egress_event_offer_failure(dispatcher->shared.news,
                                   connection->host ? connection->host : address, &why);
    }
    if (lost || (connection->published && !reach_publishes(grant, connection->published)))
        kill(connection->pid, SIGKILL);
}

static void on_claim(struct dispatcher *dispatcher)
{
    struct outbound_claim claim;
    if (read(dispatcher->claims, &claim, sizeof(claim)) != sizeof(claim))
        return;
    struct egress_connection *connection = connection_of(dispatcher, claim.pid);
    if (connection) {
        connection->claim = claim;
        review(dispatcher, connection, dispatcher->shared.grant);
        kill(claim.pid, OUTBOUND_GO_ON); /* too late for one that has been cut */
    }
}

static void follow(struct dispatcher *dispatcher, struct grant *grant)
{
    const struct grant *before = dispatcher->shared.grant;
    dispatcher->shared.grant = grant;
    for (size_t i = 0; i < dispatcher->connection_count; i++)
        review(dispatcher, &dispatcher->connections[i], before);
    ports_prune(&dispatcher->ports, grant);
    const struct dispatcher_setting *setting = dispatcher->setting;
    struct error why;
    if (setting->entrances->count > 0 &&
        entrances_add_granted(setting->entrances, setting->network, grant, &why) < 0)
        egress_event_offer_failure(dispatcher->shared.news, "localhost", &why);
    grant_free(&dispatcher->grant);
    dispatcher->grant = grant;
}

static void on_order(struct dispatcher *dispatcher)
{
    CLEANUP(message_done) struct message message = {0};
    struct grant *grant = NULL;
    struct error ignored;
    if (channel_receive(dispatcher->shared.news, &message, &ignored) < 0)
        _exit(1);
    if (message_is(&message, "finish"))
        finish(dispatcher);
    else if (message_is(&message, "publish") && dispatcher->ports.count < PORTS_MAX)
        dispatcher->ports.items[dispatcher->ports.count++] = (struct port){
            (uint16_t)message_number(&message, "port"), .listener = message_take_fd(&message, 0)};
    else if (grant_from_json(json_object_get(message.body, "grant"), &grant, &ignored) == 0)
        follow(dispatcher, grant);
    else
        _exit(1);
}

static void take_turn(struct dispatcher *dispatcher)
{
    bool open = dispatcher->ending >= 0;
    enum { ORDERS, CLAIMS, CHILDREN, RESOLVER, CALLS, PORTS };
    struct pollfd sources[PORTS + PORTS_MAX + ENTRANCES_MAX] = {
        [ORDERS] = {dispatcher->shared.news, POLLIN, 0},
        [CLAIMS] = {dispatcher->claims, POLLIN, 0},
        [CHILDREN] = {dispatcher->children, POLLIN, 0},
        [RESOLVER] = {open ? dispatcher->resolver.socket : -1, POLLIN, 0},
        [CALLS] = {open ? dispatcher->setting->calls : -1, POLLIN, 0},
    };
    size_t port_count = open ? dispatcher->ports.count : 0;
    for (size_t i = 0; i < port_count; i++)
        sources[PORTS + i] = (struct pollfd){dispatcher->ports.items[i].listener, POLLIN, 0};
    const struct entrances *entrances = dispatcher->setting->entrances;
    struct pollfd *entering = sources + PORTS + port_count;
    size_t entrance_count = open ? entrances->count : 0;
    for (size_t i = 0; i < entrance_count; i++)
        entering[i] = (struct pollfd){entrances->items[i].listener, POLLIN, 0};
    poll(sources, PORTS + port_count + entrance_count, -1);

    /* A change of rights comes before any decision. */
    if (sources[ORDERS].revents) {
        on_order(dispatcher);
        return;
    }
    if (sources[CLAIMS].revents)
        on_claim(dispatcher);
    if (sources[CHILDREN].revents)
        on_child(dispatcher);
    if (sources[RESOLVER].revents)
        resolver_serve(&dispatcher->resolver, dispatcher->shared.grant, dispatcher->shared.news);
    if (sources[CALLS].revents & POLLHUP)
        fd_close(&dispatcher->ending);
    else if (sources[CALLS].revents)
        on_call(dispatcher);
    for (size_t i = 0; i < port_count; i++)
        if (sources[PORTS + i].revents)
            on_visitor(dispatcher, &dispatcher->ports.items[i]);
    for (size_t i = 0; i < entrance_count; i++)
        if (entering[i].revents)
            on_entrance(dispatcher, &entrances->items[i]);
}

static void close_the_rest(const struct dispatcher_setting *setting, int news)
{
    enum { FIXED = 5 };
    int kept[FIXED + ENTRANCES_MAX] = {setting->trap, setting->network, setting->calls,
                                       setting->resolver_socket, news};
    for (size_t i = 0; i < setting->entrances->count; i++)
        kept[FIXED + i] = setting->entrances->items[i].listener;
    fds_close_except(kept, FIXED + setting->entrances->count);
}

static int settle_in(struct dispatcher *dispatcher, struct error *err)
{
    struct outbound *shared = &dispatcher->shared;
    lease_leave_connections(shared->lease);
    close_the_rest(dispatcher->setting, shared->news);
    prctl(PR_SET_NAME, "egress");

    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int claims[2];
    int ending[2];
    if ((dispatcher->children = signalfd(-1, &child, SFD_CLOEXEC)) < 0 ||
        pipe2(claims, O_CLOEXEC) < 0 || pipe2(ending, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start egress");
    dispatcher->claims = claims[0];
    shared->claims = claims[1];
    shared->ending = ending[0];
    dispatcher->ending = ending[1];

    dispatcher->resolver.socket = dispatcher->setting->resolver_socket;
    if (dispatcher->resolver.socket >= 0)
        return 0;
    return resolver_open(shared->network, &dispatcher->setting->resolver,
                         &dispatcher->resolver.socket, err);
}

void dispatcher_main(const struct dispatcher_setting *setting, int channel)
{
    struct dispatcher *dispatcher = xcalloc(1, sizeof(*dispatcher));
    dispatcher->ending = dispatcher->host_listeners = dispatcher->own_listeners = -1;
    dispatcher->setting = setting;
    dispatcher->shared =
        (struct outbound){setting->lease,   setting->ask,    setting->lease->grant, setting->trap,
                          setting->network, .news = channel, .accepted = -1};
    /* Without a resolver, the sandbox's own loopback still needs its calls let through. */
    struct error err;
    if (settle_in(dispatcher, &err) < 0)
        egress_event_offer_failure(channel, "*", &err);
    while (dispatcher->ending >= 0 || dispatcher->connection_count > 0)
        take_turn(dispatcher);
    _exit(0);
}
