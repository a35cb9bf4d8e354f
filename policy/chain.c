#include "policy/chain.h"

#include "policy/layers.h"
#include "policy/rulebook.h"

static void tally_rights(const struct rights *rights, const struct sets *sets,
                         const struct request *request, struct tally *tally)
{
    for (size_t i = 0; i < rights->count; i++) {
        const struct right *right = &rights->items[i];
        bool allowed_already =
            right->effect == EFFECT_ALLOW && tally->earliest[EFFECT_ALLOW].pattern;
        if (allowed_already || !tally_concerns(right->action, right->application, request))
            continue;
        struct resolved resolved = sets_resolve(sets, right);
        for (size_t j = 0; j < resolved.count; j++) {
            struct rule rule = resolved_rule(&resolved, j);
            tally_add(tally, &rule, request);
        }
    }
}

void chain_decide(const struct chain *chain, const struct policy *policy,
                  const struct request *request, struct decision *out)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < chain->count; i++) {
        if (!chain->links[i].rights)
            continue;
        struct layer layer = layer_of_link(&chain->links[i], i == 0);
        struct tally tally = {0};
        tally_rights(chain->links[i].rights, policy_sets(policy), request, &tally);
        verdict_add(&verdict, &layer, &tally, request);
    }

    for (const struct policy *above = policy; above; above = policy_managed(above)) {
        struct tally_cache cache;
        cache.count = 0;
        for (size_t i = 0; i < chain->count; i++) {
            struct layer layer = layer_of_policy(above, above != policy, chain->links[i].actor);
            struct tally tally = {0};
            rulebook_tally(policy_rulebook(above), layer.actor, request, &cache, &tally);
            verdict_add(&verdict, &layer, &tally, request);
        }
    }
    verdict_explain(&verdict, request, out);
}

int chain_require(const struct chain *chain, const struct policy *policy, enum action action,
                  const char *resource, struct error *err)
{
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, resource, &(struct anchors){.home = chain->home}, &request, err) < 0)
        return -1;
    struct decision decision;
    chain_decide(chain, policy, &request, &decision);
    return decision_require(&decision, &request, err);
}
