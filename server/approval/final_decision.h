/*
 * The whole answer to a question: the rules, and then whatever lifts an ask. Nothing lifts a deny.
 */
#pragma once

#include "server/state/approval.h"

struct final_decision {
    struct decision decision;
    bool forced;                     /* allowed only by skipping the token's own ask */
    const struct approval *approval; /* allowed only by this; borrowed */
};

/*
 * Honours `force` and the standing approvals, and notes the decision in the journal. ERR_DENIED for
 * `force` without force:*.
 */
MUST_USE int final_decision_make(const struct judge *judge, const struct question *question,
                                 struct final_decision *out, struct error *err);

/* Turns an ask into an allow, if `approval` covers the question and its answer still holds. */
void final_decision_apply(struct final_decision *final, const struct approval *approval,
                          const struct judge *judge, const struct question *question);

/* Whether the first `count` actors of the approval's lineage are those of the chain. */
bool approval_shares_lineage(const struct approval *approval, const struct chain *chain,
                             size_t count);
