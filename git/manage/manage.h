/*
 * The host's work on a worktree that worktree_open_existing gave (docs/reference/git.md). Each call
 * takes the locks itself. A refusal is ERR_CONFLICT, and has changed nothing. Each *out starts as
 * the zero value, and must be freed whatever the result.
 */
#pragma once

#include "git/manage/status.h"

/* Only its head and its base. */
MUST_USE int manage_heads(struct worktree *worktree, struct worktree_status *out,
                          struct error *err);

/* Its uncommitted and unpublished work too. */
MUST_USE int manage_status(struct worktree *worktree, struct worktree_status *out,
                           struct error *err);

/* And how far it is from its base. */
MUST_USE int manage_compare(struct worktree *worktree, struct worktree_status *out,
                            struct error *err);

enum diff_form { DIFF_PATCH, DIFF_BINARY_PATCH, DIFF_STAT };

/* Appends the changes since the branch left its base; with `all`, up to the files as they are. */
MUST_USE int manage_diff(struct worktree *worktree, enum diff_form form, bool all, struct buf *out,
                         struct error *err);

enum branch_move_kind { MOVE_NOTHING, MOVE_FAST_FORWARD, MOVE_REBASE, MOVE_MERGE, MOVE_SQUASH };

/* A move of a real branch. */
struct branch_move {
    enum branch_move_kind kind;
    bool is_signed;
    char *branch; /* full names: the one that moves, and the one whose commits it takes in */
    char *source;
    char *old;
    char *new;
    struct refs origins;      /* as in struct rewrite */
    struct strings conflicts; /* the paths behind a refusal */
};

/* Has the last word: it is called when all checks have passed and nothing has changed yet. */
struct receipt_issuer {
    int (*confirm)(void *context, const struct branch_move *move, struct error *err);
    void *context;
};

/* Brings the base's commits into the worktree's branch and files. */
MUST_USE int manage_update(struct worktree *worktree, struct receipt_issuer issuer,
                           struct branch_move *out, struct error *err);

/*
 * Merges real commits into the worktree's branch and files, all of them or none. Each of `sources`
 * has a commit as its value, and a name for messages.
 */
MUST_USE int manage_take_in(struct worktree *worktree, const struct refs *sources,
                            struct receipt_issuer issuer, struct branch_move *out,
                            struct error *err);

/* What the base would become. */
struct candidate {
    const struct branch_move *move; /* without `new` and `origins` */
    char *commit;                   /* no ref holds it */
    char *hooked_checkout; /* where the base is, if hooks guard a commit there; else NULL */
};

/* Is called with no lock held. The base moves only to the tree of a candidate that it has passed.
 */
struct examiner {
    int (*examine)(void *context, const struct candidate *candidate,
                   struct error *err); /* or NULL */
    void *context;
    bool has_check; /* otherwise it is called only for hooks */
};

struct merge_terms {
    bool published_only;
    bool squash;
    struct receipt_issuer issuer;
    struct examiner examiner;
};

/* Brings the worktree's branch into its base. `options` are those that it was opened with. */
MUST_USE int manage_merge(struct worktree *worktree, const struct worktree_options *options,
                          const struct merge_terms *terms, struct branch_move *out,
                          struct error *err);

void branch_move_done(struct branch_move *move);

struct removal {
    struct worktree_status status; /* as it was */
    char *deleted_branch;          /* or NULL */
    struct refs kept; /* new refs below refs/writ/kept/, each with where its commit was */
    char *aside;      /* where the files that 0.1.0 moved aside are now, or NULL */
};

/* Keeps what is not in git. It is called with the lock, and its failure stops the removal. */
struct rescuer {
    int (*rescue)(void *context, struct worktree *worktree, struct error *err);
    void *context;
    /* Called before anything is written, and only with `force`. */
    int (*make_room)(void *context, struct worktree *worktree, struct error *err);
};

/* Even with `force` it refuses a live run and the main checkout, and loses no commit. */
MUST_USE int manage_remove(struct worktree *worktree, bool force, struct rescuer rescuer,
                           struct removal *out, struct error *err);

/* Removes a worktree of Writ's own, and keeps nothing of it. */
MUST_USE int manage_discard(struct worktree *worktree, struct error *err);

void removal_done(struct removal *removal);
