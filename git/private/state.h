/* The inside of `struct worktree`, its state directory and its locks. */
#pragma once

#include "git/private/record.h"
#include "git/repo/checkout.h"
#include "git/repo/modules.h"
#include "git/worktree.h"

/* In a state whose record names no git directory: the worktree's root, for `writ gc`. */
#define STATE_ROOT "root"

struct worktree {
    struct worktree_layout layout;
    const struct backend *backend;
    void (*notice)(void *context, const char *message);
    void *context;
    bool only_looks;
    enum worktree_user user;

    struct checkouts checkouts; /* as they were at opening */
    const char *repo;           /* these four point into `checkouts` */
    const char *name;
    const char *common; /* the real git directory that all worktrees share */
    const char *admin;  /* this worktree's own; in a main checkout, the same */

    /* Only in the outermost worktree (submodules.h). */
    struct modules modules;
    struct strings obeyed_in_modules; /* absolute, as in the layout's `guarded` */

    /* Only in a submodule, and borrowed. */
    const struct worktree *top;
    const struct module *module;
    const char *inside; /* see private_inside */

    char *id;
    char *private;                /* the private git directory */
    struct keyed_service *filter; /* from entry to closing, or NULL */
    int common_fd;
    int admin_fd;
    int private_fd;
    int state_fd;
    int lock;  /* held, or -1 */
    int live;  /* held from entry to closing, or -1 */
    int users; /* once it has signed in */

    /* Current only while the lock is held. */
    struct record record;
    struct cache cache;
    bool cache_changed;
};

/* One that is not yet tied to a checkout. Free it with worktree_close. */
MUST_USE struct worktree *worktree_new(const struct worktree_options *options);

/* worktree_close for one that no run has entered, such as a submodule. */
void worktree_free(struct worktree **worktree);

/* `checkout` is one of the worktree's `checkouts`. */
void worktree_tie(struct worktree *worktree, const struct checkout *checkout);

/* Is it a bare clone itself, and so without files? */
bool worktree_is_bare(const struct worktree *worktree);

/* checkouts_read, but refuses a bare clone that a run could have made. */
MUST_USE int state_read_checkouts(const struct worktree_options *options, struct checkouts *out,
                                  struct error *err);

/* Who else is live in a worktree. */
enum company {
    COMPANY_NONE,     /* or only sessions that are idle */
    COMPANY_COMMANDS, /* of sessions, which follow the host's branch even beside a dev server */
    COMPANY_RUNS,     /* under which HEAD and the index must stay as they are */
};

/* The id in an admin directory, or NULL. The caller owns it. */
MUST_USE char *state_read_id(const char *admin);

/* The state directory of the checkout or plain directory at `root`, or NULL. It makes none. */
MUST_USE char *state_find(const char *writ_home, const char *root);

/* Names the state directory after a plain directory's path. */
MUST_USE int state_open_plain(struct worktree *worktree, const char *writ_home, struct error *err);

/*
 * Names it after a random id in the admin directory, so that a recreated worktree starts clean.
 * An id that is set already stays.
 */
MUST_USE int state_open(struct worktree *worktree, const char *writ_home, struct error *err);

/*
 * Calls `step` with the worktree's lock held and `record` and `cache` loaded, and saves the cache
 * afterwards. The lock is opened anew each time, so it excludes forked children too.
 */
MUST_USE int state_locked(struct worktree *worktree,
                          int (*step)(struct worktree *worktree, void *argument, struct error *err),
                          void *argument, struct error *err);

/* With the lock held: counts this process as a live run. */
MUST_USE int state_join(struct worktree *worktree, enum company *out, struct error *err);

/*
 * A run that may not read `.git` does not join, but every run shares a lock on the state directory.
 * Gives that lock, or -1 if a run has it.
 */
MUST_USE int state_keep_runs_out(const struct worktree *worktree);

/* Needs the lock, which keeps new runs from joining. */
bool state_is_live(const struct worktree *worktree);

/* Every run signs in, also one that gets no git and so never joins. */
MUST_USE int state_sign_in(struct worktree *worktree, struct error *err);
bool state_has_only_idle_sessions(const struct worktree *worktree);

/* Waits for the lock under which a repository's worktrees are registered. Gives it, or -1. */
MUST_USE int state_lock_repository(const char *common, struct error *err);

/* Writes a file of the state directory only if it differs, since a run may be about to mount it. */
MUST_USE int state_write_mounted(const struct worktree *worktree, const char *name,
                                 const char *text, struct error *err);

/* Sets a text of the cache, and marks the cache for saving. */
void state_remember(struct worktree *worktree, char **slot, const char *value);

PRINTF(2, 3) void state_notice(const struct worktree *worktree, const char *format, ...);

#define PRIVATE_LINKED_INSIDE MANIFEST_RUNTIME "/git/dir"

/*
 * Where runs see the private git directory. A main checkout's lies over the real one. A linked
 * worktree's is among Writ's own mounts, so that nothing is below the main checkout's path. A
 * submodule's lies in the worktree's, where git would put it.
 */
const char *private_inside(const struct worktree *worktree);
