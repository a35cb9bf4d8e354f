/*
 * From what some actors did, the smallest rights that cover it. See docs/reference/policy.md.
 *
 * A space inside a word, an expansion and a redacted secret become a wildcard, so an actor can
 * shape an allowed command to earn a wide pattern. That is why a right which the live policy does
 * not give is marked as wider, whatever its evidence. Evidence goes by name: the actors of a
 * pattern each get what any of them did, and whoever may delegate to an actor can add to its
 * evidence. A right is left out if a deny or the managed policy stands in the way, or if only a
 * right to everything would cover a refusal. Rules with a `when`, `repo` or `except_repo` stay.
 */
#pragma once

#include "policy/document/policy.h"
#include "policy/rules/request.h"
#include "policy/rules/rights.h"

/* Why a right is proposed, from the weakest reason up. */
enum evidence {
    EVIDENCE_REFUSED,
    EVIDENCE_ASKED,
    EVIDENCE_NAMED, /* at a mint or a grant, which fails unless the policy allows all of it */
    EVIDENCE_USED,
};

struct learned_rights {
    const struct policy *policy; /* borrowed, like `actors` */
    const char *actors;          /* a name or a pattern */
    bool never_widens;           /* it leaves out what the policy does not give already */
    json_t *rights;              /* each by its text */
    json_t *left_out;
};

MUST_USE struct learned_rights learned_rights_begin(const struct policy *policy, const char *actors,
                                                    bool never_widens);

/* One of the actors to learn from. */
struct learner {
    const char *actor;
    const char *home; /* its token's, or NULL */
    const char *repo; /* or NULL */
};

/* `part` has no parts of its own. */
void learned_rights_add_request(struct learned_rights *learned, struct learner learner,
                                const struct request *part, enum evidence evidence);
void learned_rights_add_right(struct learned_rights *learned, struct learner learner,
                              const struct right *right, enum evidence evidence);

/* A new {"rights","left_out","policy"}, as docs/openapi.json describes it. */
MUST_USE json_t *learned_rights_conclude(struct learned_rights *learned);

void learned_rights_done(struct learned_rights *learned);
