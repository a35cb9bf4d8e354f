#include "policy/decide/grant.h"

#include <stdlib.h>

#include "policy/pattern/pattern.h"
#include "policy/rules/verdict.h"

void grant_each_rule(const struct grant *grant, size_t layer, const struct request *request,
                     rule_visitor *visit, void *context)
{
    for (size_t i = 0; i < grant->layers[layer].rule_count; i++)
        visit(context, &grant->layers[layer].rules[i]);
    for (size_t i = 0; i < grant->table_count; i++)
        if (grant->tables[i].layer == layer)
            rule_table_each(&grant->tables[i], request, visit, context);
}

struct count {
    const struct request *request;
    struct tally tally;
};

static void count_rule(void *context, const struct rule *rule)
{
    struct count *count = context;
    tally_add(&count->tally, rule, count->request);
}

static struct verdict judge(const struct grant *grant, const struct request *request)
{
    struct verdict verdict = {0};
    for (size_t i = 0; i < grant->layer_count; i++) {
        struct count count = {.request = request};
        grant_each_rule(grant, i, request, count_rule, &count);
        verdict_add(&verdict, &grant->layers[i], &count.tally, request);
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
    for (size_t i = 0; i < (*grant)->table_count; i++)
        (*grant)->tables[i].release((*grant)->tables[i].bytes);
    free((*grant)->tables);
    conditions_done(&(*grant)->conditions);
    strings_done(&(*grant)->storage);
    free(TAKE(*grant));
}
