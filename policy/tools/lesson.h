/* From what some actors did, the smallest rights that cover it. See docs/reference/policy.md. */
#pragma once

#include "policy/decide/request.h"
#include "policy/document/policy.h"
#include "policy/mint/rights.h"

/* Why a right is proposed, from the weakest reason up. */
enum evidence {
    EVIDENCE_REFUSED,
    EVIDENCE_ASKED,
    EVIDENCE_NAMED, /* at a mint or a grant, which fails unless the policy allows all of it */
    EVIDENCE_USED,
};

struct lesson {
    const struct policy *policy; /* borrowed, like `actors` */
    const char *actors;          /* a name or a pattern */
    bool never_widens;           /* it leaves out what the policy does not give already */
    json_t *rights;              /* each by its text */
    json_t *left_out;
};

MUST_USE struct lesson lesson_begin(const struct policy *policy, const char *actors,
                                    bool never_widens);

/* One of the lesson's actors. */
struct learner {
    const char *actor;
    const char *home; /* its token's, or NULL */
    const char *repo; /* or NULL */
};

/* `part` has no parts of its own. */
void lesson_add_request(struct lesson *lesson, struct learner learner, const struct request *part,
                        enum evidence evidence);
void lesson_add_right(struct lesson *lesson, struct learner learner, const struct right *right,
                      enum evidence evidence);

/* A new {"rights","left_out","policy"}, as docs/reference/api.md describes it. */
MUST_USE json_t *lesson_conclude(struct lesson *lesson);

void lesson_done(struct lesson *lesson);
