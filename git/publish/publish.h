/* Moving a worktree's private commits to its real branch, within a token's rights. */
#pragma once

#include "git/worktree.h"

/* A branch move that has passed every check. */
struct publish_move {
    const char *branch;
    const char *old_commit; /* NULL for an unborn branch */
    const char *new_commit;
    const struct strings *commits; /* those that the move adds, apart from the base's */
};

/* Each refusal is ERR_DENIED with a message that names the rule. Other errors are failures. */
struct publish_authority {
    int (*allow_branch)(void *context, const char *branch, struct error *err);
    int (*allow_path)(void *context, const char *relative_path, struct error *err);
    /* Whether the command could change the host's file. It decides nothing about publishing. */
    bool (*may_write)(void *context, const char *relative_path);
    /* The last word, just before the intent is recorded and the ref moves. */
    int (*confirm)(void *context, const struct publish_move *move, struct error *err);
    void *context;
};

enum publish_status {
    PUBLISH_REFUSED, /* the work stays in the private directory */
    PUBLISH_NOTHING, /* the branch has no new commit */
    PUBLISH_PRIVATE, /* nothing to publish, but HEAD is detached or on a private branch */
    PUBLISH_DONE,
};

struct publish_result {
    enum publish_status status;
    char *branch;
    char *old_commit;
    char *new_commit;
    struct strings commits; /* published, or at fault */
    struct strings paths;   /* at fault */
    char *message;          /* for REFUSED and PRIVATE: why, and how to mend it */
};

/*
 * Cheap, starts no process, and trusts nothing in the private directory. The tip of the private
 * branch if it is not the one last published, else NULL. The caller owns it.
 */
MUST_USE char *worktree_unpublished_tip(struct worktree *worktree);

/*
 * Safe while the command runs, and if killed at any point. Starts no process, and calls none of
 * `authority`, when there is nothing to publish. A refusal is a result, not an error.
 */
MUST_USE int worktree_publish(struct worktree *worktree, const struct publish_authority *authority,
                              struct publish_result *out, struct error *err);

/* A branch that the worker has changed beside the worktree's own. */
struct side_branch {
    char *name; /* in full */
    char *commit;
    bool is_news; /* no earlier call found it at this commit */
};

struct side_branches {
    struct side_branch *items;
    size_t count;
};

/* After worktree_publish: those that have something to publish. */
MUST_USE int worktree_find_sides(struct worktree *worktree, struct side_branches *out,
                                 struct error *err);

/* Appends, once, the untrusted text that names the commits which a git inside is pushing. Cheap. */
void worktree_take_pushing(const struct worktree *worktree, struct buf *out);

/* As worktree_publish. PUBLISH_PRIVATE if the branch is not this token's to move. */
MUST_USE int worktree_publish_side(struct worktree *worktree, const struct side_branch *side,
                                   const struct publish_authority *authority,
                                   struct publish_result *out, struct error *err);

void side_branches_done(struct side_branches *sides);

void publish_result_done(struct publish_result *result);
