/* Moving a branch together with the files and the index of its checkout, whose lock is held. */
#pragma once

#include "git/manage/manage.h"
#include "git/repo/git.h"

struct move_terms {
    const char *source_commit;
    bool may_blend;              /* see file_update.h */
    const char *conflict_advice; /* for commits that conflict */
    struct receipt_issuer issuer;
};

/* On failure, the branch has not moved. The terms may have no issuer of receipts. */
MUST_USE int move_with_checkout(const struct worktree *worktree, const struct git *host,
                                const struct move_terms *terms, struct branch_move *move,
                                struct error *err);

/* Moves only the branch, if it is still at `old`. */
MUST_USE int move_update_ref(const struct git *host, const struct branch_move *move,
                             struct error *err);

/* Takes back what an unfinished move has left in the checkout. */
MUST_USE int move_finish_rollback(const struct worktree *worktree, const struct git *host,
                                  struct error *err);

/* Fails with ERR_CONFLICT, and names the move's conflicts. */
MUST_USE int move_refuse(const struct branch_move *move, const char *cause, const char *advice,
                         struct error *err);
