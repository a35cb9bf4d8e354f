/*
 * Where a worktree's files came from: git, a package manager, a run, or the user. These are the
 * facts that the path judge and undo ask for. Paths are the host's, absolute and real.
 */
#pragma once

#include "executor/workspace/origins/made.h"
#include "git/repo/ignore.h"
#include "git/repo/tracked.h"
#include "git/worktree.h"
#include "policy/decide/path_judge.h"
#include "project/project.h"

/* Each part is read on first need. */
struct origins {
    struct path_bounds bounds; /* with these origins as its facts */
    const char *state;
    struct made made;

    struct worktree *worktree; /* borrowed */
    bool may_run_git;          /* otherwise what only git could tell counts as the user's */
    char *siblings;
    struct ignore ignore;      /* the worktree's rules */
    struct ignore main_ignore; /* the main checkout's */
    struct indexed *indexes;   /* of the worktree and the repositories in it */
    size_t index_count;
    struct strings staged;
    bool knows_staged;
    char *index_stamp;      /* at the last origins_renew */
    struct project project; /* for its `share` */
    struct buf dependency;  /* the last folder that was found to be one */
    struct buf ordinary;    /* the last directory that was found to be in none */
};

/* `home` is the user's and `writ_home` is Writ's. Everything is borrowed. */
MUST_USE struct origins *origins_new(struct worktree *worktree, const char *home,
                                     const char *writ_home);

/* For a caller that must not wait for git: takes what only git could tell from `other`. */
void origins_borrow_staged(struct origins *origins, const struct origins *other);

/*
 * Forgets what it has read of git's files, and takes over `staged`, which is NULL if that is not
 * known. True if the real index or that list has changed since the last call.
 */
bool origins_renew(struct origins *origins, struct strings *staged);

/* statx() with MADE_STATX, and no final link followed. */
bool origins_stat(const char *path, struct statx *out);

/* Cheap: whether package managers use this name. */
bool origins_hints_at_dependency(const char *name);

/* In a dependency folder, or one itself. */
bool origins_in_dependency(struct origins *origins, const char *path);

/* Whether the directory has the mark of a virtual or conda environment, whoever made that. */
bool origins_looks_like_environment(const char *directory);

/* Whether it has one of the names under which an environment is a dependency folder. */
bool origins_is_named_as_environment(const char *directory);

/* By its name alone: in a folder like `node_modules`, which an ignore rule can make one. */
bool origins_in_package_folder(const struct origins *origins, const char *path);

/* The directory that a file at `path`, such as `pyvenv.cfg`, could make a dependency; or NULL. */
MUST_USE char *origins_marked_by(struct origins *origins, const char *path);

/* In a dependency folder, or in a cache or a build directory that a tool has marked as one. */
bool origins_is_rebuilt(struct origins *origins, const char *path);

bool origins_is_ignored(struct origins *origins, const char *path, bool is_directory);

/* The worktree's real index. It lasts until the next call on the origins. */
const struct tracked *origins_index(struct origins *origins);

/* The blob that the real index has for the path. Empty if it has none. It lasts as that does. */
struct span origins_blob(struct origins *origins, const char *path);

/* Whether the file is as the real index has it, so that git could bring it back. */
bool origins_git_has(struct origins *origins, const char *path, const struct statx *file);

/* Whether it holds what was committed, with no change staged. */
bool origins_is_committed(struct origins *origins, const char *path);

/* Drops the indexes that it has read, except that of `spared_root`, which may be NULL. */
void origins_forget_indexes(struct origins *origins, const char *spared_root);

/*
 * For a hook, whose tool writes the file after it has answered: the file will be a run's if it
 * holds `content`, or for NULL if it changes within a few seconds.
 */
void origins_expect(const struct origins *origins, const char *path, const char *content);

void origins_free(struct origins **origins);
