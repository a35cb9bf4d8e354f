#include "server/approval/authority.h"

#include <stdio.h>
#include <string.h>

#include "policy/decide/approval.h"
#include "server/server.h"

static struct authority authority_new(const char *actor, bool as_admin, size_t shared)
{
    struct authority authority = {.as_admin = as_admin, .shared = shared};
    snprintf(authority.actor, sizeof(authority.actor), "%s", actor);
    return authority;
}

struct authority authority_of(const struct approval_answer *answer)
{
    return authority_new(answer->actor ? answer->actor : "", answer->as_admin, answer->shared);
}

void authority_put(struct approval_answer *answer, const struct authority *authority)
{
    answer->has_authority = true;
    answer->as_admin = authority->as_admin;
    answer->shared = authority->shared;
}

bool authority_is_allowed(const struct judge *asker, size_t depth, const struct question *question)
{
    if (depth == 0 || depth >= asker->chain.count)
        return false;
    struct rights held;
    struct judge ancestor = *asker;
    chain_of_ancestor(&asker->chain, depth, &held, &ancestor.chain);
    struct decision decision;
    struct error malformed;
    return question_decide(&ancestor, question, &decision, &malformed) == 0 &&
           decision.effect == EFFECT_ALLOW;
}

bool authority_holds(const struct authority *authority, const struct judge *asker,
                     const struct question *question)
{
    if (authority->as_admin && !policy_lets_approve(asker->server->state.policy, authority->actor))
        return false;
    /* Else a token that must ask could mint one child to ask and another to answer. */
    return authority->shared > 0 ? authority_is_allowed(asker, authority->shared, question)
                                 : authority->as_admin;
}

int authority_find(const struct judge *asker, const struct question *question,
                   const struct token_entry *approver, struct authority *out, struct error *err)
{
    struct chain own;
    token_entry_chain(approver, &own);
    size_t shared = chain_count_shared(&own, &asker->chain);
    struct authority authority = authority_new(approver->row.actor, shared < own.count, shared);

    bool namesake = authority.as_admin && !approver->record->admin &&
                    strcmp(authority.actor, asker->chain.links[0].actor) == 0;
    if (shared == asker->chain.count || namesake)
        return error_set(err, ERR_DENIED,
                         "refused: nobody approves their own ask; it is for an admin, or for an "
                         "ancestor's token");
    if (authority.as_admin &&
        chain_require(&own, asker->server->state.policy, ACTION_ADMIN, "approvals", err) < 0)
        return -1;
    if (!authority_holds(&authority, asker, question)) {
        const struct chain_link *link = &own.links[own.count - (shared ? shared : 1)];
        return error_set(err, ERR_DENIED,
                         "refused: token %s (%s) is not allowed this outright, so it cannot "
                         "approve it; leave it to an admin, or to an ancestor that is",
                         link->id, link->actor);
    }
    *out = authority;
    return 0;
}
