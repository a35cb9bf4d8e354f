/*
 * What the guard works with while it carries out calls: the sandbox's files, and a change judge
 * that judges each change to the user's. The code in this folder knows nothing of rights.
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
    const struct system_call *call;
    struct location *location; /* the name that is made, changed or removed */
    struct location *from;     /* what is renamed or linked to it, or NULL */
    mode_t mode;               /* that the file gets, with its type */
    const char *text;          /* of a new link, or NULL */

    /* For the change judge, from `before` to `after`. */
    bool is_users;
    bool from_is_users;
    bool is_watched; /* it counts the file's closings, so the guard's own must come first */
};

#define CHANGE_JUDGE_SOURCES 2

struct call_context;

/* Each is called in the guard's process. */
struct change_judge {
    void (*begin)(void *context, struct call_context *call_context);
    /* Gives 0 to let the change be made, or else a handler's result. */
    int (*before)(void *context, struct file_change *change);
    /* `fd` is the file if it was opened, or -1. */
    void (*after)(void *context, struct file_change *change, int fd);
    /* In place of that, for a change that was let pass and has failed. */
    void (*failed)(void *context);
    /* For a read or a launch, whose location gave `error`. Gives a handler's result. */
    int (*look)(void *context, const struct system_call *call, const struct operation *operation,
                const struct location *location, int error);
    /* Says what else to wait for, and gives the longest time to wait, or -1. */
    int (*wait_on)(void *context, struct pollfd sources[CHANGE_JUDGE_SOURCES]);
    /* False ends the guard. */
    bool (*attend)(void *context, const struct pollfd sources[CHANGE_JUDGE_SOURCES], bool is_idle);
    void (*end)(void *context);
    void *context;

    /* For a guard that is confined itself: what the change judge needs. */
    int channel;
    struct strings readable;
    struct strings writable;
    bool hears_reads;
    bool hears_looks;
};

struct call_context {
    struct location_view view;
    struct places places;
    struct named_sockets bound;
    int mounts;  /* the sandbox's mount namespace, or -1 */
    int channel; /* the change judge's, by its number in this process; or -1 */
    const struct change_judge
        *change_judge; /* with NULL, only the command's own places can change */

    /* Each may be NULL, and gives a handler's result. */
    int (*on_other_call)(void *context, const struct system_call *call);
    int (*on_read)(void *context, const struct system_call *call, const struct operation *operation,
                   const struct location *location, int error);
    void *context;

    /* Whoever on_other_call passes calls to, or -1. If it hangs up, on_hang_up is called. */
    int deputy;
    void (*on_hang_up)(void *context);

    bool sees_truncation; /* Landlock does, from Linux 6.2 */
};

/* location_find for one of the operation's paths, and places_find. */
MUST_USE int call_context_find(struct call_context *call_context, const struct system_call *call,
                               const struct operation *operation, size_t index, bool follows,
                               struct location *out);

/* Whether a call there can be left to Landlock. */
static inline bool call_context_leaves(const struct location *location)
{
    return location->place->kind == PLACE_KERNEL && !location->moved;
}

/* Gives 0 if the change may be made, or else a handler's result. */
MUST_USE int call_context_permit(struct call_context *call_context, struct file_change *change);

/* Takes the result of the system call that made it, and gives the handler's. */
int call_context_conclude(struct call_context *call_context, struct file_change *change,
                          long result, int fd);

/* Gives this process the caller's umask, and gives that. */
mode_t call_context_adopt_umask(const struct system_call *call);
