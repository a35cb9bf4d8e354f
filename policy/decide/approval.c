#include "policy/decide/approval.h"

#include <string.h>

void rights_forced(struct rights *out, const struct rights *rights)
{
    rights_copy(out, rights);
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].effect == EFFECT_ASK)
            out->items[i].effect = EFFECT_ALLOW;
}

size_t chain_count_shared(const struct chain *one, const struct chain *other)
{
    size_t shared = 0;
    while (shared < one->count && shared < other->count &&
           strcmp(one->links[one->count - 1 - shared].id,
                  other->links[other->count - 1 - shared].id) == 0)
        shared++;
    return shared;
}

void chain_of_ancestor(const struct chain *chain, size_t depth, struct rights *held,
                       struct chain *out)
{
    *out = *chain;
    out->count = depth;
    memcpy(out->links, chain->links + (chain->count - depth), depth * sizeof(out->links[0]));
    *held = *out->links[0].rights;
    held->delegate_only = false;
    out->links[0].rights = held;
}

bool policy_lets_approve(const struct policy *policy, const char *actor)
{
    struct error refusal;
    CLEANUP(rights_done) struct rights rights = {0};
    struct chain chain = {.links = {{"", actor, &rights}}, .count = 1};
    return rights_add(&rights, EFFECT_ALLOW, "admin:approvals", &refusal) == 0 &&
           chain_require(&chain, policy, ACTION_ADMIN, "approvals", &refusal) == 0;
}
