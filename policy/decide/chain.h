/* Decisions on the server: the strictest of a token, its ancestors, and the policy for each. */
#pragma once

#include "policy/document/policy.h"
#include "policy/rules/decision.h"
#include "policy/rules/rights.h"

#define CHAIN_MAX_ANCESTORS 16

/* One token. Everything is borrowed. */
struct chain_link {
    const char *id;
    const char *actor;
    const struct rights *rights; /* for chain_decide, NULL asks the policy about the actor alone */
};

/* links[0] is the bearer, links[1] its parent, and so on up to the root. */
struct chain {
    struct chain_link links[CHAIN_MAX_ANCESTORS + 1];
    size_t count;
    const char *home;                /* the bearer's `home` claim, or NULL */
    const char *repo;                /* its `repo` claim, else the run's; NULL if it is unknown */
    const struct rights *project;    /* of the repository's writ.json, or NULL; its denies apply */
    const json_t *attributes;        /* for `when`, or NULL; never the bearer's own word */
    struct explanation *explanation; /* if set, chain_decide adds what each layer said */
};

/* Lifetimes and revocation are the caller's job. An empty chain denies. */
void chain_decide(const struct chain *chain, const struct policy *policy,
                  const struct request *request, struct decision *out);

/* request_make with the chain's home, chain_decide and decision_require in one. */
MUST_USE int chain_require(const struct chain *chain, const struct policy *policy,
                           enum action action, const char *resource, struct error *err);

/* Call before installing a policy: ERR_CONFLICT if `admin` could not manage tokens and policy. */
MUST_USE int chain_check_admin(const struct policy *policy, struct error *err);
