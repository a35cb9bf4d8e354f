#include "executor/guard/calls/bind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/landlock_abi.h"
#include "executor/guard/calls/privilege.h"

static int bind_at(int socket, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strnlen(path, sizeof(address.sun_path));
    memcpy(address.sun_path, path, len);
    return bind(socket, (struct sockaddr *)&address, sizeof(address));
}

/*
 * A socket remembers the path that it was given, and programs ask for that. So a child stands where
 * the caller does and gives the same path, held by Landlock to the directory that was judged.
 */
static int bind_as_spelled(const struct call_context *call_context, const struct system_call *call,
                           const char *path, const struct location *location, int socket)
{
    CLEANUP(location_done) struct location here = LOCATION_INIT;
    bool knows_way = location_find(&call_context->view, call,
                                   (struct location_request){AT_FDCWD, .path = "."}, &here) == 0;
    CLEANUP(fd_close) int directory = knows_way ? location_open(&here) : -1;
    CLEANUP(fd_close) int rules = landlock_ruleset_new(0);
    if ((call_context->mounts >= 0 && !privilege_enter(call_context->mounts)) ||
        !privilege_drop(false) ||
        landlock_ruleset_add(rules, location->parent, FS_MAKE_SOCKET) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || landlock_ruleset_enforce(rules) < 0)
        return EACCES;
    if (!location->moved && (path[0] == '/' || fchdir(directory) == 0) &&
        bind_at(socket, path) == 0)
        return 0;
    return call_result(fchdir(location->parent) < 0 ? -1 : bind_at(socket, location->name));
}

/* Where we may not take the caller's socket, as in a stock container, a new one replaces it. */
static int stand_in(const struct system_call *call, int number, long *flags)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", number);
    errno = EBADF;
    *flags = call_read_fact(call, name, "flags", 8);
    int type = SOCK_STREAM | SOCK_CLOEXEC | (*flags & O_NONBLOCK ? SOCK_NONBLOCK : 0);
    return *flags < 0 ? -1 : socket(AF_UNIX, type, 0);
}

int bind_for(const struct call_context *call_context, const struct system_call *call,
             const struct operation *operation, const struct location *location)
{
    int number = (int)operation->values[0];
    long flags = -1;
    CLEANUP(fd_close) int socket = call_take(call, number);
    if (socket < 0 && errno != EBADF && call_context->places.in_place)
        socket = stand_in(call, number, &flags);
    pid_t child = socket < 0 ? -1 : fork();
    if (child == 0)
        _exit(bind_as_spelled(call_context, call, operation->paths[0], location, socket));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return -1;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
    return errno || (flags >= 0 && !call_replace(call, number, socket, flags & O_CLOEXEC)) ? -1 : 0;
}
