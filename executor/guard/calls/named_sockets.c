#include "executor/guard/calls/named_sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/guard/calls/call_context.h"
#include "executor/guard/calls/trap.h"
#include "jail/shared/mount_api.h"

void named_sockets_remember(struct named_sockets *bound, const struct location *location)
{
    size_t kept = 0;
    for (size_t i = 0; i < bound->count; i++) {
        struct stat status;
        bool makes_room = i == 0 && bound->count == NAMED_SOCKETS_MAX;
        if (makes_room || fstat(bound->files[i], &status) < 0 || status.st_nlink == 0)
            close(bound->files[i]);
        else
            bound->files[kept++] = bound->files[i];
    }
    bound->files[kept] = location_open(location);
    bound->count = kept + 1;
}

static bool was_bound(const struct named_sockets *bound, int file)
{
    for (size_t i = 0; i < bound->count; i++)
        if (fds_are_same_file(bound->files[i], file))
            return true;
    return false;
}

int named_sockets_judge(struct call_context *call_context, const struct system_call *call,
                        struct sockaddr_un *address, socklen_t *len, int *file)
{
    CLEANUP(string_free) char *path = xstrndup(address->sun_path, sizeof(address->sun_path));
    if (!path[0])
        return 0;
    CLEANUP(location_done) struct location location = LOCATION_INIT;
    struct location_request request = {AT_FDCWD, path, .follows = true, .is_read = true};
    int error = location_find(&call_context->view, call, request, &location);
    if (error || !location.exists)
        return error ? error : ENOENT;
    if (!S_ISSOCK(location.status.stx_mode))
        return ECONNREFUSED;

    *file = location_open(&location);
    if (!places_is_own(&call_context->places, &call_context->view, &location, *file) &&
        !was_bound(&call_context->bound, *file))
        return EACCES;
    fd_path(*file, address->sun_path);
    *len = sizeof(*address);
    return 0;
}

bool named_sockets_connect(struct call_context *call_context, const struct system_call *call,
                           int *result)
{
    struct sockaddr_un address = {0};
    socklen_t len = (socklen_t)call->arguments[2];
    if (len > sizeof(address) || !call_read(call, call->arguments[1], &address, len) ||
        address.sun_family != AF_UNIX)
        return false;

    CLEANUP(fd_close) int file = -1;
    *result = named_sockets_judge(call_context, call, &address, &len, &file);
    struct trapped trapped = {call->id, call->thread, .socket = (int)call->arguments[0]};
    if (*result == 0)
        *result = trap_connect(call->trap, &trapped, &address, len, false);
    if (*result == EINTR && (*result = call_step_aside(call)) == 0)
        *result = trap_connect(call->trap, &trapped, &address, len, true);
    return true;
}
