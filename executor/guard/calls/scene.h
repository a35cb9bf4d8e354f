/*
 * What the guard works with while it carries out calls: the sandbox's files, and an overseer who
 * judges each change to the user's. The code in this folder knows nothing of rights.
 */
#pragma once

#include <poll.h>

#include "base/strings.h"
#include "executor/guard/calls/named_sockets.h"
#include "executor/guard/calls/operation.h"
#include "executor/guard/calls/places.h"

enum file_change_kind {
    CHANGE_CREATE,
    CHANGE_WRITE,
    CHANGE_REOPEN,     /* of a file that is open for writing; it needs no leave */
    CHANGE_ATTRIBUTES, /* a mode, an owner, a time or an extended attribute */
    CHANGE_REMOVE,
    CHANGE_RENAME,
    CHANGE_EXCHANGE,
    CHANGE_LINK,
};

struct file_change {
    enum file_change_kind kind;
    const struct call *call;
    struct spot *spot; /* the name that is made, changed or removed */
    struct spot *from; /* what is renamed or linked to it, or NULL */
    mode_t mode;       /* that the file gets, with its type */
    const char *text;  /* of a new link, or NULL */

    /* For the overseer, from `before` to `after`. */
    bool is_users;
    bool from_is_users;
    bool is_watched; /* it counts the file's closings, so the guard's own must come first */
};

#define OVERSEER_SOURCES 2

struct scene;

/* Each is called in the guard's process. */
struct overseer {
    void (*begin)(void *context, struct scene *scene);
    /* Gives 0 to let the change be made, or else a handler's result. */
    int (*before)(void *context, struct file_change *change);
    /* `fd` is the file if it was opened, or -1. */
    void (*after)(void *context, struct file_change *change, int fd);
    /* In place of that, for a change that was let pass and has failed. */
    void (*failed)(void *context);
    /* For a read or a launch, whose spot gave `error`. Gives a handler's result. */
    int (*look)(void *context, const struct call *call, const struct operation *operation,
                const struct spot *spot, int error);
    /* Says what else to wait for, and gives the longest time to wait, or -1. */
    int (*wait_on)(void *context, struct pollfd sources[OVERSEER_SOURCES]);
    /* False ends the guard. */
    bool (*attend)(void *context, const struct pollfd sources[OVERSEER_SOURCES], bool is_idle);
    void (*end)(void *context);
    void *context;

    /* For a guard that is confined itself: what the overseer needs. */
    int channel;
    struct strings readable;
    struct strings writable;
    bool hears_reads;
    bool hears_looks;
};

struct scene {
    struct spot_view view;
    struct places places;
    struct named_sockets bound;
    int mounts;                      /* the sandbox's mount namespace, or -1 */
    int channel;                     /* the overseer's, by its number in this process; or -1 */
    const struct overseer *overseer; /* with NULL, only the command's own places can change */

    /* Each may be NULL, and gives a handler's result. */
    int (*on_other_call)(void *context, const struct call *call);
    int (*on_read)(void *context, const struct call *call, const struct operation *operation,
                   const struct spot *spot, int error);
    void *context;

    /* Whoever on_other_call passes calls to, or -1. If it hangs up, on_hang_up is called. */
    int deputy;
    void (*on_hang_up)(void *context);

    bool sees_truncation; /* Landlock does, from Linux 6.2 */
};

/* spot_find for one of the operation's paths, and places_find. */
MUST_USE int scene_find(struct scene *scene, const struct call *call,
                        const struct operation *operation, size_t index, bool follows,
                        struct spot *out);

/* Whether a call there can be left to Landlock. */
static inline bool scene_leaves(const struct spot *spot)
{
    return spot->place->kind == PLACE_KERNEL && !spot->moved;
}

/* Gives 0 if the change may be made, or else a handler's result. */
MUST_USE int scene_permit(struct scene *scene, struct file_change *change);

/* Takes the result of the system call that made it, and gives the handler's. */
int scene_conclude(struct scene *scene, struct file_change *change, long result, int fd);

/* Gives this process the caller's umask, and gives that. */
mode_t scene_adopt_umask(const struct call *call);
