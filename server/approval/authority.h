/*
 * Who may approve. An answer records the standing on which it was given, and counts only for as
 * long as that standing would let it be given again.
 */
#pragma once

#include "policy/pattern/name.h"
#include "server/state/approval_answer.h"
#include "server/state/question.h"

/* The zero value holds for nothing. */
struct authority {
    char actor[NAME_MAX_BYTES + 1];
    bool as_admin; /* by admin:approvals, and not as an ancestor */
    size_t shared; /* how many tokens, from the root down, it has in common with the asker */
};

struct authority authority_of(const struct approval_answer *answer);
void authority_put(struct approval_answer *answer, const struct authority *authority);

/* ERR_DENIED unless `approver` may approve what `asker` asks.  */
MUST_USE int authority_find(const struct judge *asker, const struct question *question,
                            const struct token_entry *approver, struct authority *out,
                            struct error *err);

/* Whether it could approve the question under today's policy and tokens. */
bool authority_holds(const struct authority *authority, const struct judge *asker,
                     const struct question *question);

/* Whether the asker's ancestor at `depth`, where the root is 1, is allowed it without asking. */
bool authority_is_allowed(const struct judge *asker, size_t depth, const struct question *question);
