#include "executor/egress/egress.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "executor/egress/dispatcher.h"
#include "executor/egress/events.h"
#include "executor/egress/host_files.h"
#include "executor/egress/ports.h"
#include "executor/egress/resolver.h"
#include "executor/protocol/join.h"

#define DELIVERY_MS 5000
#define ORDER_PATIENCE_US 250000

/* Runs that share a loopback each have a resolver, at this address plus a process id. */
#define JOINED_RESOLVERS (127U << 24 | 64U << 16)

struct egress {
    struct egress_setting setting;
    const struct sandbox *sandbox; /* from the launch on */
    int calls;                     /* borrowed; -1 without a trap */
    bool serves;                   /* false once no more connections can be made */
    bool has_entrances;            /* in place of a trap */
    struct entrances entrances;
    int resolver_socket;
    struct endpoint resolver;
    char *own_file; /* a resolv.conf that no other run shares, or NULL */
    struct egress_door *doors;
    size_t door_count;
    struct ports ports;
    struct port_use *published; /* for the report, which outlasts the listeners */
    size_t published_count;
    pid_t dispatcher;
    int channel;
    struct egress_events digest;
};

static const struct rule *first_right(const struct grant *grant, enum action action)
{
    const struct layer *bearer = &grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count; rule++)
        if (rule->action == action && rule->effect != EFFECT_DENY)
            return rule;
    return NULL;
}

int egress_require_no_network_stream(const int *stdio, struct error *err)
{
    for (int i = 0; stdio && i <= STDERR_FILENO; i++) {
        int family = AF_UNIX;
        getsockopt(stdio[i], SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
        if (family != AF_UNIX)
            return error_set(err, ERR_USAGE,
                             "descriptor %d is a network socket, with which the command could "
                             "reach any host; put a pipe between, as with `cat`",
                             i);
    }
    return 0;
}

int egress_open(const struct egress_setting *setting, struct manifest *manifest,
                struct egress **out, struct error *err)
{
    if (egress_require_no_network_stream(setting->stdio, err) < 0)
        return -1;
    const struct rule *right = first_right(setting->lease->grant, ACTION_NET);
    right = right ? right : first_right(setting->lease->grant, ACTION_LISTEN);
    if (right && !setting->backend->has_egress)
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"%s\" cannot enforce %s:%s; use --backend native, or a "
                         "token without that right",
                         setting->backend->name, action_name(right->action, NULL), right->pattern);
    if (!setting->backend->has_egress)
        return 0;

    uint32_t resolver = setting->joins ? JOINED_RESOLVERS + (uint32_t)getpid() : INADDR_LOOPBACK;
    struct egress *egress = *out = xcalloc(1, sizeof(*egress));
    egress->setting = *setting;
    egress->resolver = endpoint_ipv4(resolver, RESOLVER_PORT);
    egress->channel = egress->calls = egress->resolver_socket = -1;
    manifest->egress = right ? EGRESS_REQUIRED : EGRESS_WANTED;
    if (right)
        manifest->egress_right =
            xasprintf("%s:%s", action_name(right->action, NULL), right->pattern);

    CLEANUP(string_free) char *directory = path_join(setting->writ_home, "network");
    CLEANUP(string_free) char *file = NULL;
    if (host_files_add_resolver(manifest, directory, &egress->resolver, &file, err) < 0)
        return -1;
    egress->own_file = setting->joins ? TAKE(file) : NULL;
    if (host_files_add_authorities(manifest, setting->lease->grant, directory, err) < 0)
        return -1;
    return host_files_add_hosts(manifest, directory, err);
}

void egress_add_door(struct egress *egress, struct manifest *manifest, struct egress_door door)
{
    *APPEND(egress->doors, egress->door_count) = door;
    manifest->egress = EGRESS_REQUIRED;
}

int egress_do_without_trap(struct egress *egress, struct manifest *manifest, struct error *err)
{
    const struct grant *grant = egress->setting.lease->grant;
    egress->has_entrances = egress->door_count > 0 || first_right(grant, ACTION_NET);
    egress->serves = manifest->egress == EGRESS_REQUIRED;
    manifest->egress = egress->serves ? EGRESS_UNTRAPPED : EGRESS_NONE;
    if (egress->has_entrances && egress->setting.joins)
        return error_set(err, ERR_UNSUPPORTED,
                         "a run with %s cannot --join another here: no seccomp listener can be "
                         "had, so the other run could use that right",
                         manifest->egress_right);
    return 0;
}

bool egress_has_entrances(const struct egress *egress)
{
    return egress && egress->has_entrances;
}

int egress_network_to_share(const struct egress *egress, const struct sandbox *sandbox)
{
    return egress_has_entrances(egress) ? JOIN_PRIVATE : sandbox->network;
}

int egress_enter(struct egress *egress, int network, struct error *err)
{
    if (!egress_has_entrances(egress))
        return 0;
    const struct grant *grant = egress->setting.lease->grant;
    for (size_t i = 0; i < egress->door_count; i++)
        if (entrances_add(&egress->entrances, network, egress->doors[i].address, err) < 0)
            return -1;
    if (entrances_add_granted(&egress->entrances, network, grant, err) < 0 ||
        resolver_open(network, &egress->resolver, &egress->resolver_socket, err) < 0)
        return -1;

    /* A run that names no other host can do without nftables. */
    int result = entrances_add_outside(&egress->entrances, network, err);
    const struct layer *bearer = &grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count;
         rule++) {
        struct endpoint address;
        if (rule->action != ACTION_NET || rule->effect == EFFECT_DENY)
            continue;
        bool is_loopback = entrance_parse(rule->pattern, &address);
        if (!is_loopback && result < 0)
            return error_wrap(err, "cannot give the sandbox net:%s", rule->pattern);
        if (is_loopback && address.port == 0)
            caller_notice(egress->setting.caller,
                          "warning: net:%s has no effect where no seccomp listener can be had; "
                          "name each port, as in net:%s:5432",
                          rule->pattern, rule->pattern);
    }
    return 0;
}

/* Only `writ ps` needs this, so a failure stops nothing. */
static void tell_ports(const struct egress *egress)
{
    CLEANUP(json_free) json_t *body = json_object();
    struct traffic traffic = {.ports = egress->published, .port_count = egress->published_count};
    traffic_put_ports(&traffic, body);
    struct error ignored;
    (void)!lease_call(egress->setting.lease, "ports", body, NULL, &ignored);
}

int egress_publish(struct egress *egress, struct error *err)
{
    if (!egress)
        return 0;
    struct ports *ports = &egress->ports;
    size_t known = ports->count;
    int result = ports_open(ports, egress->setting.lease->grant, err);
    for (const struct port *port = ports->items + known; port < ports->items + ports->count; port++)
        caller_notice(egress->setting.caller, "port %u is published at 127.0.0.1:%u", port->inside,
                      port->outside);
    if (ports->count == known && known == egress->published_count)
        return result;
    egress->published_count = 0;
    free(TAKE(egress->published));
    for (const struct port *port = ports->items; port < ports->items + ports->count; port++)
        *APPEND(egress->published, egress->published_count) =
            (struct port_use){port->inside, port->outside};
    tell_ports(egress);
    return result;
}

void egress_attach(struct egress *egress, const struct sandbox *sandbox, int calls)
{
    if (!egress)
        return;
    egress->sandbox = sandbox;
    egress->calls = sandbox->trap < 0 ? -1 : calls;
    egress->serves |= egress->calls >= 0;
}

static void stop_dispatcher(struct egress *egress)
{
    if (egress->dispatcher > 0) {
        kill(egress->dispatcher, SIGKILL);
        waitpid(egress->dispatcher, NULL, 0);
    }
    egress->dispatcher = 0;
}

static void close_entrances(struct egress *egress)
{
    entrances_done(&egress->entrances);
    fd_close(&egress->resolver_socket);
}

/* No call that was passed to us may wait for ever. */
static void give_up(struct egress *egress, const char *cause)
{
    stop_dispatcher(egress);
    fd_close(&egress->channel);
    ports_done(&egress->ports);
    close_entrances(egress);
    shutdown(egress->calls, SHUT_RDWR);
    egress->serves = false;
    caller_notice(egress->setting.caller, "warning: the command can make no more connections: %s",
                  cause);
}

static void start_dispatcher(struct egress *egress)
{
    struct error err;
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(&egress->channel, &far_end, &err) < 0) {
        give_up(egress, err.message);
        return;
    }
    struct timeval patience = {0, ORDER_PATIENCE_US};
    setsockopt(egress->channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    pid_t supervisor = getpid();
    egress->dispatcher = fork();
    if (egress->dispatcher < 0)
        give_up(egress, "cannot start a process");
    if (egress->dispatcher != 0 || egress->channel < 0) {
        close_entrances(egress);
        return;
    }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor)
        _exit(1);
    struct dispatcher_setting setting = {
        .lease = egress->setting.lease,
        .ask = egress->setting.ask,
        .trap = egress->sandbox->trap,
        .calls = egress->calls,
        .network = egress->sandbox->network,
        .resolver = egress->resolver,
        .doors = egress->doors,
        .door_count = egress->door_count,
        .entrances = &egress->entrances,
        .resolver_socket = egress->resolver_socket,
    };
    dispatcher_main(&setting, far_end);
}

/* A dispatcher that has missed an order would go on with rights that are gone. */
static void send_order(struct egress *egress, const char *type, json_t *body, const int *fd)
{
    if (!channel_send_fds(egress->channel, type, body, fd, fd != NULL))
        give_up(egress, "the process that relays them does not answer");
}

int egress_fd(struct egress *egress)
{
    if (!egress || !egress->serves)
        return -1;
    if ((egress->ports.count > 0 || egress->has_entrances) && egress->dispatcher == 0)
        start_dispatcher(egress);
    for (size_t i = 0; i < egress->ports.count; i++) {
        struct port *port = &egress->ports.items[i];
        if (port->listener >= 0)
            send_order(egress, "publish", json_pack("{s:i}", "port", port->inside),
                       &port->listener);
        fd_close(&port->listener);
    }
    return egress->dispatcher > 0 ? egress->channel : egress->serves ? egress->calls : -1;
}

static bool take_news(struct egress *egress, struct denials *denials)
{
    return egress_events_take(egress->channel, &egress->digest, egress->setting.caller, denials);
}

void egress_serve(struct egress *egress, struct denials *denials)
{
    if (egress->dispatcher > 0 && take_news(egress, denials))
        return;

    struct pollfd sources[] = {{egress->calls, POLLIN, 0}, {egress->sandbox->trap, 0, 0}};
    poll(sources, COUNT(sources), 0);
    if ((sources[0].revents | sources[1].revents) & POLLHUP)
        egress->serves = false; /* the guard or the last process of the sandbox has gone */
    else if (egress->dispatcher > 0)
        give_up(egress, "the process that relays them has ended");
    else if (sources[0].revents & POLLIN)
        start_dispatcher(egress);
}

void egress_follow(struct egress *egress)
{
    if (!egress || !egress->serves)
        return;
    ports_prune(&egress->ports, egress->setting.lease->grant);
    struct error err;
    if (egress_publish(egress, &err) < 0)
        caller_notice(egress->setting.caller, "warning: %s", err.message);
    if (egress->dispatcher > 0)
        send_order(egress, "grant", json_pack("{s:O}", "grant", egress->setting.lease->grant_json),
                   NULL);
}

static void await_delivery(struct egress *egress, struct denials *denials)
{
    struct lease *lease = egress->setting.lease;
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
        if (sources[0].revents && !take_news(egress, denials))
            return;
    }
}

void egress_finish(struct egress *egress, bool deliver, struct denials *denials)
{
    if (!egress || egress->dispatcher == 0)
        return;
    if (deliver)
        await_delivery(egress, denials);
    stop_dispatcher(egress);

    /* The channel ends when the dispatcher's children have died too. */
    while (poll(&(struct pollfd){egress->channel, POLLIN, 0}, 1, ORDER_PATIENCE_US / 1000) > 0 &&
           take_news(egress, denials))
        continue;
}

struct traffic egress_traffic(const struct egress *egress)
{
    if (!egress)
        return (struct traffic){0};
    return (struct traffic){egress->digest.hosts, egress->digest.host_count, egress->published,
                            egress->published_count};
}

void egress_catch_up(struct egress *egress, struct denials *denials)
{
    for (int i = 0; egress && egress->dispatcher > 0 && i < EGRESS_EVENTS_MAX_HOSTS &&
                    poll(&(struct pollfd){egress->channel, POLLIN, 0}, 1, 0) > 0;
         i++)
        egress_serve(egress, denials);
}

void egress_forget_traffic(struct egress *egress)
{
    if (egress)
        egress_events_done(&egress->digest);
}

void egress_free(struct egress **egress)
{
    if (!*egress)
        return;
    stop_dispatcher(*egress);
    fd_close(&(*egress)->channel);
    ports_done(&(*egress)->ports);
    close_entrances(*egress);
    if ((*egress)->own_file)
        unlink((*egress)->own_file);
    free((*egress)->own_file);
    free((*egress)->doors);
    free((*egress)->published);
    egress_events_done(&(*egress)->digest);
    free(TAKE(*egress));
}
