/*
 * Who may approve. An answer records the standing on which it was given, and counts only for as
 * long as that standing would let it be given again.
 */
#pragma once

#include "server/state/question.h"

/* The zero value holds for nothing. */
struct sponsor {
    const char *actor;
    bool as_admin; /* by admin:approvals, and not as an ancestor */
    size_t
        shared; /* how many tokens, from the root down, its chain has in common with the asker's */
};

/* Borrows from an approval's `answer`. */
struct sponsor sponsor_of(const json_t *answer);
void sponsor_put(json_t *answer, const struct sponsor *sponsor);

/* ERR_DENIED unless `approver` may approve what `asker` asks. *out borrows from `approver`. */
MUST_USE int sponsor_find(const struct judge *asker, const struct question *question,
                          const struct entry *approver, struct sponsor *out, struct error *err);

/* Whether it could approve the question under today's policy and tokens. */
bool sponsor_holds(const struct sponsor *sponsor, const struct judge *asker,
                   const struct question *question);

/* Whether the asker's ancestor at `depth`, where the root is 1, is allowed it without asking. */
bool sponsor_is_allowed(const struct judge *asker, size_t depth, const struct question *question);
