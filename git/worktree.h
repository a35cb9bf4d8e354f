/*
 * One run's hold on a worktree and its private git directory (docs/reference/git.md).
 *
 * The order is open, enter, any number of refreshes and publishes, close. What changes is kept on
 * disk under a lock, so a forked child may refresh and publish while its parent supervises.
 */
#pragma once

#include "executor/backends/backend.h"

struct worktree;

/* Where the shared setup of writ.json runs. Every worker gets what is made there. */
#define WORKTREE_OF_SETUP "writ-setup"

/* Where a merge is checked before it lands. */
#define WORKTREE_OF_MERGE "writ-merge"

/* Whether it is one of those two. */
bool worktree_is_writs(const char *name);

/* A session has no process but those of its commands. */
enum worktree_user { USER_RUN, USER_COMMAND, USER_SESSION };

struct worktree_options {
    const char *repo;      /* a real path: the main checkout, a bare clone or a plain directory */
    const char *name;      /* "." or a linked worktree's name */
    const char *writ_home; /* a real path */
    const struct backend *backend;

    /* Tells the user something that is no failure, such as where their work was kept. */
    void (*notice)(void *context, const char *message);
    void *context;

    /*
     * Where a new worktree starts: a commit id, or a full branch name, which also becomes its base.
     * ERR_CONFLICT if the worktree or its branch exists. NULL for the main checkout's HEAD.
     */
    const char *from;

    bool only_looks; /* it will not be entered, so opening need not read the index */
    enum worktree_user user;
    bool is_for_writ; /* nothing else may open one of Writ's own */
};

/* All paths are absolute and real. */
struct worktree_layout {
    const char *repo;
    const char *main; /* `repo`; for a bare clone, the root of checkouts_main, or NULL */
    char *root;
    char *state;            /* a private directory that lasts as long as the worktree */
    char *home;             /* inside `state`: the private $HOME */
    bool has_git;           /* false for a plain directory */
    struct strings foreign; /* the real git directories and all other worktrees; `root` may lie
                               below one of them, and one of them below `root` */
    struct strings guarded; /* paths in `root`, existing or not, whose contents git on the host
                               would run or obey: an in-tree hooks path, an included config */
};

/* Finds the worktree, or creates it at REPO.worktrees/NAME on the branch writ/NAME. */
MUST_USE int worktree_open(const struct worktree_options *options, struct worktree **out,
                           struct error *err);

/* Up to date after worktree_open and after each worktree_publish. */
const struct worktree_layout *worktree_layout(const struct worktree *worktree);

/* Its real git directory, or NULL. */
const char *worktree_admin(const struct worktree *worktree);

const char *worktree_object_format(const struct worktree *worktree);

/* Appends the files of ignore rules that hold for the whole worktree, the weakest first. */
void worktree_ignore_files(const struct worktree *worktree, struct strings *out);

/* Appends the paths that the real index has otherwise than the real branch. Sorted. */
MUST_USE int worktree_staged(struct worktree *worktree, struct strings *out, struct error *err);

/* Whom a filter that needs a key decrypts files for. It is asked in a child process. */
struct worktree_reader {
    const char *token;                                     /* its id */
    bool (*may_read)(void *context, const char *relative); /* if the file were personal */
    void *context;
};

/* After worktree_enter: lets git inside use such filters, if the repository has any. */
MUST_USE int worktree_serve_filters(struct worktree *worktree, const struct worktree_reader *reader,
                                    struct manifest *manifest, struct error *err);

/*
 * Each of `copies` has a path of the worktree as its name, and a file that was there as its value.
 * Appends, sorted, the paths whose file is not known to be at the tip of a private branch.
 */
struct refs;
void worktree_list_uncommitted(struct worktree *worktree, const struct refs *copies,
                               struct strings *out);

/* Has such a filter given a run this file, or taken it from one? */
bool worktree_has_decrypted(const struct worktree *worktree, const char *relative);

/* The real git directory of the submodule that was at `directory` at opening, or NULL. */
const char *worktree_submodule_admin(const struct worktree *worktree, const char *directory);

/* Files and directories, relative to the root, that git inside must leave alone. */
struct worktree_view {
    const struct strings *hidden;  /* cannot be read */
    const struct strings *frozen;  /* cannot be changed */
    const struct strings *layered; /* exist only inside */
};

/*
 * Brings the private git directory up to date and appends git's mounts to `manifest`. Git will see
 * nothing in `view` as new, and will neither see nor make a change to what is hidden or frozen.
 * Starts no process when nothing changed since the last run. Not called for a plain directory, a
 * token that is denied read:.git, or a backend that does not isolate.
 */
MUST_USE int worktree_enter(struct worktree *worktree, const struct worktree_view *view,
                            struct manifest *manifest, struct error *err);

/*
 * Has git inside ignore one more path, or ignore it no longer, at once. A `.git` stands for its
 * repository. Neither waits for the worktree's lock.
 */
void worktree_exclude(const struct worktree *worktree, const char *relative);
void worktree_unexclude(const struct worktree *worktree, const char *relative);

/* Has git inside leave a tracked file alone, from the next refresh. Takes no lock. */
void worktree_hide_tracked(const struct worktree *worktree, const char *relative);

/*
 * Gives git the user's name and address in any repository that the command makes, at the system's
 * level of config. For every run on a backend that isolates, with or without worktree_enter.
 */
void worktree_add_identity(const struct worktree *worktree, struct manifest *manifest);

/* Whether a remote's URL, as git in a sandbox is given it, is exactly this. */
bool worktree_has_remote(const struct worktree *worktree, const char *url);

/* Cheap, and starts no process: has a real ref moved, or is a tracked file to be hidden? */
bool worktree_needs_refresh(struct worktree *worktree);

/* Shows a live run the real refs as they are now, apart from its own branch. */
MUST_USE int worktree_refresh(struct worktree *worktree, struct error *err);

/* In a child that has closed its descriptors: opens the worktree's directories again. */
MUST_USE int worktree_reopen(struct worktree *worktree, struct error *err);

/* Until it is closed, others can tell which kind of user has it. */
MUST_USE int worktree_sign_in(struct worktree *worktree, struct error *err);

/* After a command: shields private work from the host's gc, and follows its submodules. */
void worktree_settle(struct worktree *worktree);

/* Does that, and releases the hold. Keeps everything on disk. */
void worktree_close(struct worktree **worktree);
