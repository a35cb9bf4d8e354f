#include "executor/run/gateway.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/unix_socket.h"
#include "executor/manifest/environment.h"
#include "executor/run/supervisor.h"

#define PROGRAMS MANIFEST_RUNTIME "/bin"

/* Each connection has a process. Later callers wait for one to end. */
#define MAX_CONNECTIONS 256
#define FULL_RETRY_MS 50

enum { TO_SERVER, TO_EXECUTOR, DOORS };

static bool may_delegate(const struct grant *grant)
{
    const struct layer *bearer = &grant->layers[0];
    for (size_t i = 0; i < bearer->rule_count; i++)
        if (bearer->rules[i].action == ACTION_DELEGATE && bearer->rules[i].effect == EFFECT_ALLOW)
            return true;
    return false;
}

static char *sockets_directory(const struct run *run)
{
    return xasprintf("%s/gateways/%s", run->writ_home, run->lease.run);
}

static void copy_both_ways(int inside, int server)
{
    struct pollfd ends[] = {{inside, POLLIN, 0}, {server, POLLIN, 0}};
    const int others[] = {server, inside};
    char bytes[16384];
    struct error ignored;
    while (ends[1].fd >= 0 && poll(ends, COUNT(ends), -1) > 0) {
        for (size_t i = 0; i < COUNT(ends); i++) {
            ssize_t len = ends[i].revents ? read(ends[i].fd, bytes, sizeof(bytes)) : 0;
            if (len > 0 && fd_write_all(others[i], (struct span){bytes, (size_t)len}, &ignored) < 0)
                return;
            if (len <= 0 && ends[i].revents) {
                shutdown(others[i], SHUT_WR);
                ends[i].fd = -1;
            }
        }
    }
}

static pid_t relay_to_server(struct run *run, int inside)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    struct error ignored;
    int server = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0
                     ? lease_connect_confined(&run->lease, run->order.token, &ignored)
                     : -1;
    if (server >= 0)
        copy_both_ways(inside, server);
    _exit(0);
}

static _Noreturn void serve(struct run *run, const int listeners[DOORS], pid_t supervisor)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor)
        _exit(1);
    lease_leave_connections(&run->lease);
    order_close_streams(&run->order);
    fd_close(&run->front);
    if (run->spare)
        fd_close(&run->spare->channel);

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
            if (caller >= 0 && (door == TO_SERVER ? relay_to_server(run, caller)
                                                  : supervisor_spawn(caller, run, &ignored)) > 0)
                connections++;
        }
    }
}

static int open_doors(struct run *run, struct manifest *manifest, struct error *err)
{
    CLEANUP(string_free) char *directory = sockets_directory(run);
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
    run->gateway = fork();
    if (run->gateway == 0)
        serve(run, (int[DOORS]){to_server, to_executor}, supervisor);
    return run->gateway < 0 ? error_errno(err, "cannot start a process") : 0;
}

static int add_program(struct manifest *manifest, struct error *err)
{
    CLEANUP(string_free) char *program = NULL;
    if (file_real_path("/proc/self/exe", &program, err) < 0)
        return error_wrap(err, "cannot give the sandbox `writ`");
    manifest_add(manifest, MOUNT_READ, PROGRAMS "/writ", program);
    const char *callers = environment_get(&manifest->environment, "PATH");
    CLEANUP(string_free)
    char *path = xasprintf(PROGRAMS ":%s", callers ? callers : "/usr/bin:/bin");
    manifest_set_variable(manifest, "PATH", path);
    return 0;
}

int gateway_start(struct run *run, struct manifest *manifest, struct error *err)
{
    if (!may_delegate(run->lease.grant))
        return 0;
    manifest_set_variable(manifest, "WRIT_TOKEN", run->order.token);
    if (!run->backend->isolates) {
        manifest_set_variable(manifest, "WRIT_URL", client_url(run->lease.client));
        manifest_set_variable(manifest, "WRIT_HOME", run->writ_home);
        CLEANUP(string_free) char *ca_file = destination_ca_variable();
        if (ca_file)
            manifest_set_variable(manifest, "WRIT_CA_FILE", ca_file);
        return 0;
    }
    manifest_set_variable(manifest, "WRIT_URL", "unix:" GATEWAY_SERVER);
    return add_program(manifest, err) < 0 ? -1 : open_doors(run, manifest, err);
}

void gateway_stop(struct run *run)
{
    if (run->gateway <= 0)
        return;
    kill(run->gateway, SIGKILL);
    waitpid(run->gateway, NULL, 0);
    run->gateway = 0;
    CLEANUP(string_free) char *directory = sockets_directory(run);
    struct error err;
    if (tree_remove(directory, &err) < 0)
        run_notice(run, "warning: %s", err.message);
}
