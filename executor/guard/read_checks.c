#include "executor/guard/read_checks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/guard/calls/opens.h"
#include "jail/shared/mount_api.h"

/* The file is hidden or not mounted, so an approval is carried out from here. */
static int open_if_approved(struct guard *guard, const struct system_call *call,
                            const struct operation *operation, const char *path)
{
    struct stat status;
    CLEANUP(fd_close) int file = open_without_links(AT_FDCWD, path);
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return CALL_TO_KERNEL;
    int result =
        supervisor_link_ask(&guard->supervisor_link, guard->judge, ACTION_READ, path, call);
    return result ? result : opens_reopen(call, operation, file);
}

/* Programs look for many things. It is a lack only if the host has the file. */
static void note_lack(struct guard *guard, const struct system_call *call,
                      const struct operation *operation, const struct location *location, int error)
{
    struct statx hosts;
    bool uses = operation->kind == OPERATION_OPEN || call->number == SYS_execve;
    if (origins_stat(location->path, &hosts) &&
        (uses || (error == ENOENT && !S_ISDIR(hosts.stx_mode))))
        supervisor_link_refuse(&guard->supervisor_link, guard->judge, ACTION_READ, location->path,
                               NULL, REFUSAL_REPORT_ONLY);
}

int read_checks_judge(struct guard *guard, const struct system_call *call,
                      const struct operation *operation, const struct location *location, int error)
{
    bool in_place = guard->call_context->places.in_place;
    enum place_kind place = location->place->kind;
    bool is_own = place == PLACE_KERNEL || place == PLACE_PRIVATE || place == PLACE_LAYER;
    /* With mounts, what can be seen has been allowed, unless it is a cover. */
    bool may_be_denied = error || (!is_own && (in_place || location_is_mount(location)));
    if (!location->path[0] || !may_be_denied || (error && !guard->traces && error != ENOENT))
        return CALL_TO_KERNEL;

    const struct cursor *cursor = path_judge_look(guard->judge, location->path);
    const struct path_rule *denial = cursor->read_denial;
    if (cursor->reserved || cursor_access(cursor) > ACCESS_NONE || (!denial && !error && !in_place))
        return CALL_TO_KERNEL;

    bool opens = operation->kind == OPERATION_OPEN;
    if (opens && denial && denial->asks &&
        path_judge_decide(guard->judge, ACTION_READ, location->path).effect == EFFECT_ASK)
        return open_if_approved(guard, call, operation, location->path);
    if (guard->traces)
        note_lack(guard, call, operation, location, error);
    /* No cover can be put on a secret that has come since the run began. */
    return opens && denial && in_place && !error && location->place->source ? EACCES
                                                                            : CALL_TO_KERNEL;
}
