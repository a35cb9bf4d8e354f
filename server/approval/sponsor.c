#include "server/approval/sponsor.h"

#include <stdio.h>
#include <string.h>

#include "policy/decide/approval.h"
#include "server/server.h"

static struct sponsor sponsor_new(const char *actor, bool as_admin, size_t shared)
{
    struct sponsor sponsor = {.as_admin = as_admin, .shared = shared};
    snprintf(sponsor.actor, sizeof(sponsor.actor), "%s", actor);
    return sponsor;
}

struct sponsor sponsor_of(const struct approval_answer *answer)
{
    return sponsor_new(answer->actor ? answer->actor : "", answer->as_admin, answer->shared);
}

void sponsor_put(struct approval_answer *answer, const struct sponsor *sponsor)
{
    answer->has_sponsor = true;
    answer->as_admin = sponsor->as_admin;
    answer->shared = sponsor->shared;
}

bool sponsor_is_allowed(const struct judge *asker, size_t depth, const struct question *question)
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

bool sponsor_holds(const struct sponsor *sponsor, const struct judge *asker,
                   const struct question *question)
{
    if (sponsor->as_admin && !policy_lets_approve(asker->server->state.policy, sponsor->actor))
        return false;
    /* Else a token that must ask could mint one child to ask and another to answer. */
    return sponsor->shared > 0 ? sponsor_is_allowed(asker, sponsor->shared, question)
                               : sponsor->as_admin;
}

int sponsor_find(const struct judge *asker, const struct question *question,
                 const struct token_entry *approver, struct sponsor *out, struct error *err)
{
    struct chain own;
    token_entry_chain(approver, &own);
    size_t shared = chain_count_shared(&own, &asker->chain);
    struct sponsor sponsor = sponsor_new(approver->row.actor, shared < own.count, shared);

    bool namesake = sponsor.as_admin && !approver->record->admin &&
                    strcmp(sponsor.actor, asker->chain.links[0].actor) == 0;
    if (shared == asker->chain.count || namesake)
        return error_set(err, ERR_DENIED,
                         "refused: nobody approves their own ask; it is for an admin, or for an "
                         "ancestor's token");
    if (sponsor.as_admin &&
        chain_require(&own, asker->server->state.policy, ACTION_ADMIN, "approvals", err) < 0)
        return -1;
    if (!sponsor_holds(&sponsor, asker, question)) {
        const struct chain_link *link = &own.links[own.count - (shared ? shared : 1)];
        return error_set(err, ERR_DENIED,
                         "refused: token %s (%s) is not allowed this outright, so it cannot "
                         "approve it; leave it to an admin, or to an ancestor that is",
                         link->id, link->actor);
    }
    *out = sponsor;
    return 0;
}
