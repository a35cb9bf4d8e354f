/*
 * One run's hold on a worktree and its private git directory (docs/git.md).
 *
 * The order is open, enter, any number of refreshes and publishes, close. What changes is kept on
 * disk under a lock, so a forked child may refresh and publish while its parent supervises.
 */
#pragma once

#include "executor/backends/backend.h"

/* In the state directory: an entry for each run whose denied paths are yet to be moved aside. */
#define WORKTREE_GUARDS "run-guards"

struct worktree;

struct worktree_options {
    const char *repo;      /* a real path: the main checkout or a plain directory */
    const char *name;      /* "." or a linked worktree's name */
    const char *writ_home; /* a real path */
    const struct backend *backend;

    /* Tells the user something that is no failure, such as where their work was kept. */
    void (*notice)(void *context, const char *message);
    void *context;
};

/* All paths are absolute and real. */
struct worktree_layout {
    char *root;
    char *state;            /* a private directory that lasts as long as the worktree */
    char *home;             /* inside `state`: the private $HOME */
    bool has_git;           /* false for a plain directory */
    struct strings foreign; /* the real git directories and all other worktrees; `root` may lie
                               below one of them, and one of them below `root` */
    struct strings guarded; /* paths in `root`, existing or not, whose contents git on the host
                               would run or obey: an in-tree hooks path, a submodule's .git */
};

/* Finds the worktree, or creates it at REPO.worktrees/NAME on the branch writ/NAME. */
MUST_USE int worktree_open(const struct worktree_options *options, struct worktree **out,
                           struct error *err);

/* Up to date after worktree_open and after each worktree_publish. */
const struct worktree_layout *worktree_layout(const struct worktree *worktree);

/*
 * Brings the private git directory up to date and appends git's mounts to `manifest`. `hidden` has
 * the files and directories, relative to the root, that the command cannot read: git will not see
 * them as changed or new. Starts no process when nothing changed since the last run. Not called for
 * a plain directory, a token that is denied read:.git, or a backend that does not isolate.
 */
MUST_USE int worktree_enter(struct worktree *worktree, const struct strings *hidden,
                            struct manifest *manifest, struct error *err);

/*
 * Gives git the user's name and address in any repository that the command makes, at the system's
 * level of config. For every run on a backend that isolates, with or without worktree_enter.
 */
void worktree_add_identity(const struct worktree *worktree, struct manifest *manifest);

/* Cheap, and starts no process: has a real ref moved since the last entry or refresh? */
bool worktree_needs_refresh(struct worktree *worktree);

/* Shows a live run the real refs as they are now, apart from its own branch. */
MUST_USE int worktree_refresh(struct worktree *worktree, struct error *err);

/* Releases the hold. Keeps everything on disk. */
void worktree_close(struct worktree **worktree);
