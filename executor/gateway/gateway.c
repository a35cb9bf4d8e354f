#include "executor/gateway/gateway.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "executor/egress/relay.h"

/* Each connection has a process. Later callers wait for one to end. */
#define MAX_CONNECTIONS 256
#define FULL_RETRY_MS 50

enum { TO_SERVER, TO_EXECUTOR, DOORS };

struct gateway {
    const struct caller *caller;
    char *directory; /* of its sockets, on the host */
    pid_t process;
};

static bool may_delegate(const struct grant *grant)
{
    const struct layer *bearer = &grant->layers[0];
    for (size_t i = 0; i < bearer->rule_count; i++)
        if (bearer->rules[i].action == ACTION_DELEGATE && bearer->rules[i].effect == EFFECT_ALLOW)
            return true;
    return false;
}

static pid_t relay_to_server(struct lease *lease, int inside)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    struct error ignored;
    int server =
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 ? lease_connect_confined(lease, &ignored) : -1;
    if (server < 0)
        _exit(0);
    relay_prepare(server);
    relay_prepare(inside);
    /* With the server as the first end, this lasts until the server has no more to send. */
    _exit(relay_run(server, inside, -1, NULL, &ignored) < 0);
}

static _Noreturn void serve(const struct gateway_setting *setting, const int listeners[DOORS],
                            pid_t supervisor)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor)
        _exit(1);
    lease_leave_connections(setting->lease);
    fds_close_except(listeners, DOORS);
    struct outer_run run = setting->run;
    run.gateway = getpid();

    for (int connections = 0;;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            connections--;
        struct pollfd callers[] = {{listeners[0], POLLIN, 0}, {listeners[1], POLLIN, 0}};
        bool full = connections >= MAX_CONNECTIONS;
        poll(callers, full ? 0 : DOORS, full ? FULL_RETRY_MS : -1);
        for (size_t door = 0; door < DOORS; door++) {
            CLEANUP(fd_close)
            int caller =
                callers[door].revents ? accept4(listeners[door], NULL, NULL, SOCK_CLOEXEC) : -1;
            struct error ignored;
            if (caller >= 0 && (door == TO_SERVER ? relay_to_server(setting->lease, caller)
                                                  : setting->spawn(caller, &run, &ignored)) > 0)
                connections++;
        }
    }
}

static int open_doors(const struct gateway_setting *setting, struct manifest *manifest,
                      struct gateway *gateway, struct error *err)
{
    const char *directory = gateway->directory;
    CLEANUP(string_free) char *server = path_join(directory, path_name(GATEWAY_SERVER));
    CLEANUP(string_free) char *executor = path_join(directory, path_name(GATEWAY_EXECUTOR));
    if (directory_make(directory, err) < 0)
        return -1;
    CLEANUP(fd_close) int to_server = unix_socket_listen(server, err);
    CLEANUP(fd_close) int to_executor = to_server < 0 ? -1 : unix_socket_listen(executor, err);
    if (to_executor < 0)
        return -1;
    manifest_add(manifest, MOUNT_SHARED, GATEWAY_SERVER, server);
    manifest_add(manifest, MOUNT_SHARED, GATEWAY_EXECUTOR, executor);

    pid_t supervisor = getpid();
    gateway->process = fork();
    if (gateway->process == 0)
        serve(setting, (int[DOORS]){to_server, to_executor}, supervisor);
    return gateway->process < 0 ? error_errno(err, "cannot start a process") : 0;
}

int gateway_start(const struct gateway_setting *setting, struct manifest *manifest,
                  struct gateway **out, struct error *err)
{
    const struct lease *lease = setting->lease;
    if (!may_delegate(lease->grant))
        return 0;
    manifest_set_variable(manifest, "WRIT_TOKEN", lease->token);
    if (!setting->backend->isolates) {
        manifest_set_variable(manifest, "WRIT_URL", client_url(lease->client));
        manifest_set_variable(manifest, "WRIT_HOME", setting->writ_home);
        CLEANUP(string_free) char *ca_file = destination_ca_variable();
        if (ca_file)
            manifest_set_variable(manifest, "WRIT_CA_FILE", ca_file);
        return 0;
    }
    manifest_set_variable(manifest, "WRIT_URL", "unix:" GATEWAY_SERVER);
    *out = xcalloc(1, sizeof(**out));
    (*out)->caller = setting->caller;
    (*out)->directory = xasprintf("%s/gateways/%s", setting->writ_home, lease->run);
    return open_doors(setting, manifest, *out, err);
}

void gateway_stop(struct gateway **gateway)
{
    if (!*gateway)
        return;
    if ((*gateway)->process > 0) {
        kill((*gateway)->process, SIGKILL);
        waitpid((*gateway)->process, NULL, 0);
    }
    struct error err;
    if (tree_remove((*gateway)->directory, &err) < 0)
        caller_notice((*gateway)->caller, "warning: %s", err.message);
    free((*gateway)->directory);
    free(TAKE(*gateway));
}
