#include "policy/decide/chain.h"

#include "policy/decide/explanation.h"
#include "policy/decide/layers.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/name.h"

static void tally_rights(const struct rights *rights, bool of_project, const struct sets *sets,
                         const struct request *request, struct tally *tally)
{
    for (size_t i = 0; i < rights->count; i++) {
        const struct right *right = &rights->items[i];
        bool allowed_already =
            right->effect == EFFECT_ALLOW && tally->earliest[EFFECT_ALLOW].pattern;
        if (allowed_already || (of_project && right->effect != EFFECT_DENY) ||
            !tally_concerns(right->action, right->application, request))
            continue;
        struct resolved resolved = sets_resolve(sets, right);
        resolved.rule.of_project = of_project;
        for (size_t j = 0; j < resolved.count; j++) {
            struct rule rule = resolved_rule(&resolved, j);
            tally_add(tally, &rule, request);
        }
    }
}

/* `layers`, unless it is NULL, gets what this layer says by itself. */
static void add_layer(struct verdict *verdict, const struct layer *layer, const struct tally *tally,
                      const struct request *request, json_t *layers)
{
    verdict_add(verdict, layer, tally, request);
    if (layers)
        json_array_append_new(layers, explanation_of_layer(layer, tally, request));
}

static struct verdict judge(const struct chain *chain, const struct policy *policy,
                            const struct request *request, json_t *layers)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < chain->count; i++) {
        if (!chain->links[i].rights)
            continue;
        struct layer layer = layer_of_link(&chain->links[i], i == 0);
        struct tally tally = {0};
        if (i == 0 && chain->project)
            tally_rights(chain->project, true, policy_sets(policy), request, &tally);
        tally_rights(chain->links[i].rights, false, policy_sets(policy), request, &tally);
        add_layer(&verdict, &layer, &tally, request, layers);
    }

    for (const struct policy *above = policy; above; above = policy_managed(above)) {
        struct tally_cache cache;
        cache.count = 0;
        for (size_t i = 0; i < chain->count; i++) {
            struct layer layer = layer_of_policy(above, above != policy, chain->links[i].actor);
            struct tally tally = {0};
            rulebook_tally(policy_rulebook(above), layer.actor, request, &cache, &tally);
            add_layer(&verdict, &layer, &tally, request, layers);
        }
    }
    return verdict;
}

static void explain(const struct chain *chain, const struct policy *policy,
                    const struct request *request)
{
    const struct request *parts = request->part_count > 0 ? request->parts : request;
    for (size_t i = 0; i < request->part_count || i == 0; i++) {
        enum effect effect = judge(chain, policy, &parts[i], NULL).effect;
        json_t *layers = explanation_add_part(chain->explanation, &parts[i], effect);
        if (layers)
            judge(chain, policy, &parts[i], layers);
    }
}

static void decide_part(const struct chain *chain, const struct policy *policy,
                        const struct request *part, struct decision *out)
{
    struct request request = *part;
    request.attributes = chain->attributes;
    request.repo = chain->repo;
    if (chain->explanation)
        explain(chain, policy, &request);
    struct verdict verdict = judge(chain, policy, &request, NULL);
    verdict_explain(&verdict, &request, out);
}

void chain_decide(const struct chain *chain, const struct policy *policy,
                  const struct request *request, struct decision *out)
{
    if (request->part_count == 0)
        decide_part(chain, policy, request, out);
    for (size_t i = 0; i < request->part_count; i++) {
        struct decision of_part;
        decide_part(chain, policy, &request->parts[i], &of_part);
        decision_add_part(out, request, i, &of_part);
    }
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

int chain_check_admin(const struct policy *policy, struct error *err)
{
    static const char *const needed[] = {"policy", "tokens"};
    CLEANUP(rights_done) struct rights everything = {0};
    if (rights_add(&everything, EFFECT_ALLOW, "admin:*", err) < 0)
        return -1;
    struct chain admin = {.links = {{ACTOR_ADMIN, ACTOR_ADMIN, &everything}}, .count = 1};
    for (size_t i = 0; i < COUNT(needed); i++)
        if (chain_require(&admin, policy, ACTION_ADMIN, needed[i], err) < 0)
            return error_set(err, ERR_CONFLICT,
                             "this policy would lock out " ACTOR_ADMIN ", who needs admin:%s; it "
                             "must hold {\"effect\": \"allow\", \"actor\": \"" ACTOR_ADMIN "\", "
                             "\"action\": \"admin\", \"resource\": \"*\"} and no rule that takes "
                             "that away",
                             needed[i]);
    return 0;
}
