#include "executor/egress/dial.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>

#include "base/file.h"

#define STAGGER_MS 250
#define PATIENCE_MS 60000

struct race {
    struct pollfd attempts[ADDRESSES_MAX];
    size_t started;
    size_t pending;
    int failure;
};

int dial_resolve(const char *name, uint16_t port, struct addresses *out, struct error *err)
{
    struct addrinfo *found = NULL;
    int result = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0)
        return error_set(err, ERR_UNREACHABLE, "cannot resolve %s: %s", name, gai_strerror(result));
    out->count = 0;
    for (const struct addrinfo *at = found; at && out->count < ADDRESSES_MAX; at = at->ai_next)
        if (endpoint_from_socket(at->ai_addr, at->ai_addrlen, &out->items[out->count]))
            out->items[out->count++].port = port;
    freeaddrinfo(found);
    return 0;
}

static bool is_listed(const struct ifaddrs *interface, const struct endpoint *endpoint)
{
    for (struct endpoint own; interface; interface = interface->ifa_next) {
        const struct sockaddr *address = interface->ifa_addr;
        size_t len = address && address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                                               : sizeof(struct sockaddr_in);
        if (address && endpoint_from_socket(address, len, &own) &&
            IN6_ARE_ADDR_EQUAL(&own.address, &endpoint->address))
            return true;
    }
    return false;
}

int dial_mark_own(struct endpoint *addresses, size_t count, struct error *err)
{
    struct ifaddrs *interfaces = NULL;
    for (size_t i = 0; i < count; i++) {
        if (endpoint_class(&addresses[i]) != ADDRESS_PUBLIC)
            continue;
        if (!interfaces && getifaddrs(&interfaces) < 0)
            return error_errno(err, "cannot list the host's own addresses");
        addresses[i].is_own = is_listed(interfaces, &addresses[i]);
    }
    if (interfaces)
        freeifaddrs(interfaces);
    return 0;
}

static bool start_attempt(struct race *race, const struct endpoint *endpoint)
{
    int family = endpoint_family(endpoint);
    union socket_address address;
    socklen_t len = endpoint_to_socket(endpoint, family, &address);
    int attempt = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (attempt < 0 || (connect(attempt, &address.any, len) < 0 && errno != EINPROGRESS)) {
        race->failure = errno;
        fd_close(&attempt);
    }
    race->attempts[race->started++] = (struct pollfd){attempt, POLLOUT, 0};
    race->pending += attempt >= 0;
    return attempt >= 0;
}

/* The attempt that has connected, or NULL. */
static struct pollfd *settle_attempts(struct race *race)
{
    for (struct pollfd *attempt = race->attempts; attempt < race->attempts + race->started;
         attempt++) {
        if (attempt->revents == 0)
            continue;
        socklen_t len = sizeof(race->failure);
        if (getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &race->failure, &len) == 0 &&
            race->failure == 0)
            return attempt;
        fd_close(&attempt->fd);
        race->pending--;
    }
    return NULL;
}

static void race_done(struct race *race)
{
    for (size_t i = 0; i < race->started; i++)
        fd_close(&race->attempts[i].fd);
}

int dial_any(const struct addresses *addresses, struct endpoint *reached)
{
    CLEANUP(race_done) struct race race = {.failure = EHOSTUNREACH};
    while (race.started < addresses->count || race.pending > 0) {
        if (race.started < addresses->count &&
            !start_attempt(&race, &addresses->items[race.started]))
            continue;
        bool last = race.started == addresses->count;
        if (poll(race.attempts, race.started, last ? PATIENCE_MS : STAGGER_MS) == 0 && last) {
            race.failure = ETIMEDOUT;
            break;
        }
        struct pollfd *winner = settle_attempts(&race);
        if (winner) {
            *reached = addresses->items[winner - race.attempts];
            return TAKE_FD(winner->fd);
        }
    }
    errno = race.failure;
    return -1;
}
