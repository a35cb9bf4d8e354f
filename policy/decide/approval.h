/* What approving and forcing mean for rights. */
#pragma once

#include "policy/decide/chain.h"

/* The rights with each ask as an allow, which is all that forcing changes. `out` must be empty. */
void rights_forced(struct rights *out, const struct rights *rights);

/* How many tokens the chains have in common, from the root down. */
size_t chain_count_shared(const struct chain *one, const struct chain *other);

/*
 * The chain of the ancestor at `depth`, where the root is 1. An ancestor that may only delegate is
 * judged by what it could hand down, and *held is room for that. Both borrow from `chain`.
 */
void chain_of_ancestor(const struct chain *chain, size_t depth, struct rights *held,
                       struct chain *out);

/* Whether the policy allows admin:approvals to the actor. */
bool policy_lets_approve(const struct policy *policy, const char *actor);
