#include "policy/decide/grant.h"

#include <stdlib.h>

#include "policy/decide/verdict.h"
#include "policy/pattern/pattern.h"

static struct verdict judge(const struct grant *grant, const struct request *request)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < grant->layer_count; i++) {
        const struct layer *layer = &grant->layers[i];
        struct tally tally = {0};
        for (size_t j = 0; j < layer->rule_count; j++)
            tally_add(&tally, &layer->rules[j], request);
        verdict_add(&verdict, layer, &tally, request);
    }
    return verdict;
}

void grant_decide(const struct grant *grant, const struct request *request, struct decision *out)
{
    struct verdict verdict = judge(grant, request);
    verdict_explain(&verdict, request, out);
}

enum effect grant_effect(const struct grant *grant, const struct request *request)
{
    return judge(grant, request).effect;
}

int grant_require(const struct grant *grant, enum action action, const char *resource,
                  const char *root, struct error *err)
{
    CLEANUP(request_done) struct request request = {0};
    if (request_make(action, resource, &(struct anchors){root, grant->home}, &request, err) < 0)
        return -1;
    struct decision decision;
    grant_decide(grant, &request, &decision);
    return decision_require(&decision, &request, err);
}

bool grant_literals(const struct grant *grant, enum action action, struct strings *out)
{
    const struct layer *bearer = &grant->layers[0];
    bool all = true;
    for (size_t i = 0; i < bearer->rule_count; i++)
        if (bearer->rules[i].effect == EFFECT_ALLOW && bearer->rules[i].action == action)
            all &= pattern_add_literal(bearer->rules[i].pattern, out);
    return all;
}

void grant_free(struct grant **grant)
{
    if (!*grant)
        return;
    for (size_t i = 0; i < (*grant)->layer_count; i++)
        free((*grant)->layers[i].rules);
    free((*grant)->layers);
    conditions_done(&(*grant)->conditions);
    strings_done(&(*grant)->storage);
    free(TAKE(*grant));
}
