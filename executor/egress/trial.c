#include "executor/egress/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "executor/backends/sandbox.h"
#include "executor/egress/entrances.h"
#include "executor/egress/inside.h"
#include "executor/egress/resolver.h"
#include "executor/guard/calls/call.h"
#include "executor/guard/calls/filter.h"
#include "executor/guard/calls/trap.h"

#define TRIAL_TIMEOUT_MS 30000

/* Of the range that the resolver hands out. */
#define OUTSIDE endpoint_ipv4(198U << 24 | 18U << 16 | 1U, 443)

static bool is_readable_soon(int fd)
{
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, TRIAL_TIMEOUT_MS) > 0;
}

/* The trial holds the command's execve, since no shell is sure to be able to connect. */
static void inspect_call(void *failure, struct sandbox *sandbox)
{
    struct system_call call = {sandbox->trap, .proc = -1};
    char byte = 0;
    bool is_read = is_readable_soon(call.trap) && call_receive(&call) &&
                   call_read(&call, call.arguments[0], &byte, sizeof(byte));
    CLEANUP(fd_close) int taken = is_read ? call_take(&call, 0) : -1;
    *(int *)failure = taken < 0 ? errno : 0;
    trap_release(call.trap, call.id);
}

static int try_pairing(int network, int theirs, struct error *err)
{
    int result = 0;
    struct endpoint wanted = OUTSIDE;
    CLEANUP(fd_close) int ours = inside_pair(network, theirs, &wanted, &result);
    return ours < 0 ? error_errno(err, "cannot take over a trial connection") : 0;
}

static int try_redirecting(int network, int theirs, struct error *err)
{
    CLEANUP(entrances_done) struct entrances entrances = {0};
    if (entrances_add_outside(&entrances, network, err) < 0)
        return -1;
    struct endpoint wanted = OUTSIDE;
    struct endpoint seen = {0};
    union socket_address address;
    (void)!connect(theirs, &address.any, endpoint_to_socket(&wanted, AF_INET, &address));
    CLEANUP(fd_close)
    int ours = is_readable_soon(entrances.items[0].listener)
                   ? entrance_accept(&entrances.items[0], &seen)
                   : -1;
    if (ours < 0 || !endpoint_equals(&seen, &wanted))
        return error_set(err, ERR_UNSUPPORTED, "nftables did not redirect a trial connection");
    return 0;
}

int egress_try(const struct backend *backend, bool *redirects, struct error *err)
{
    if (!backend->has_egress)
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"%s\" refuses `net:`, `listen:` and `secret:` rights",
                         backend->name);
    *redirects = !trap_can_serve(true);
    CLEANUP(manifest_done) struct manifest manifest = {.trap_required = !*redirects};
    manifest_add_system(&manifest);
    const struct filter_row hold = {SYS_execve, .action = FILTER_HOLD};
    filter_build(&(struct filter_needs){&hold, .row_count = !*redirects}, &manifest.trap_filter);

    int failure = 0;
    char *words[] = {"/bin/sh", "-c", ":", NULL};
    CLEANUP(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct sandbox_spec spec = {
        .backend = backend,
        .manifest = &manifest,
        .command = &(struct strings){words, COUNT(words) - 1},
        .stdio = {null, null, null},
        .network = -1,
        .term = {.freeze_ms = INT64_MAX, .end_ms = clock_steady_ms() + TRIAL_TIMEOUT_MS},
        .on_trap = inspect_call,
        .context = &failure,
    };
    CLEANUP(sandbox_free) struct sandbox *sandbox = NULL;
    if (sandbox_start(&spec, &sandbox, err) < 0)
        return -1;
    if ((errno = failure) != 0)
        return error_errno(err, "cannot read a trial command's call");

    int network = sandbox->network;
    struct endpoint resolver = endpoint_localhost(AF_INET, RESOLVER_PORT);
    CLEANUP(fd_close) int names = -1;
    if (resolver_open(network, &resolver, &names, err) < 0)
        return -1;
    CLEANUP(fd_close)
    int theirs = inside_socket(network, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, NULL);
    if (theirs < 0)
        return error_errno(err, "cannot make a socket in the sandbox's network");
    return *redirects ? try_redirecting(network, theirs, err) : try_pairing(network, theirs, err);
}
