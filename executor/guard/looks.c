#include "executor/guard/looks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/guard/calls/opens.h"
#include "jail/shared/mount_api.h"

/* The file is hidden or not mounted, so an approval is carried out from here. */
static int open_if_approved(struct guard *guard, const struct call *call,
                            const struct operation *operation, const char *path)
{
    struct stat status;
    CLEANUP(fd_close) int file = open_without_links(AT_FDCWD, path);
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return CALL_TO_KERNEL;
    int result = voice_ask(&guard->voice, guard->judge, ACTION_READ, path, call);
    return result ? result : opens_reopen(call, operation, file);
}

/* Programs look for many things. It is a lack only if the host has the file. */
static void note_lack(struct guard *guard, const struct call *call,
                      const struct operation *operation, const struct spot *spot, int error)
{
    struct statx hosts;
    bool uses = operation->kind == OPERATION_OPEN || call->number == SYS_execve;
    if (origins_stat(spot->path, &hosts) && (uses || (error == ENOENT && !S_ISDIR(hosts.stx_mode))))
        voice_refuse(&guard->voice, guard->judge, ACTION_READ, spot->path, NULL, VOICE_REPORT_ONLY);
}

int looks_judge(struct guard *guard, const struct call *call, const struct operation *operation,
                const struct spot *spot, int error)
{
    bool in_place = guard->scene->places.in_place;
    enum place_kind place = spot->place->kind;
    bool is_own = place == PLACE_KERNEL || place == PLACE_PRIVATE || place == PLACE_LAYER;
    /* With mounts, what can be seen has been allowed, unless it is a cover. */
    bool may_be_denied = error || (!is_own && (in_place || spot_is_mount(spot)));
    if (!spot->path[0] || !may_be_denied || (error && !guard->traces && error != ENOENT))
        return CALL_TO_KERNEL;

    const struct cursor *cursor = path_judge_look(guard->judge, spot->path);
    const struct path_rule *denial = cursor->read_denial;
    if (cursor->reserved || cursor_access(cursor) > ACCESS_NONE || (!denial && !error && !in_place))
        return CALL_TO_KERNEL;

    bool opens = operation->kind == OPERATION_OPEN;
    if (opens && denial && denial->asks &&
        path_judge_decide(guard->judge, ACTION_READ, spot->path).effect == EFFECT_ASK)
        return open_if_approved(guard, call, operation, spot->path);
    if (guard->traces)
        note_lack(guard, call, operation, spot, error);
    /* No cover can be put on a secret that has come since the run began. */
    return opens && denial && in_place && !error && spot->place->source ? EACCES : CALL_TO_KERNEL;
}
