#include "policy/decide/layers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "policy/document/rulebook.h"

struct layer layer_of_link(const struct chain_link *link, bool bearer)
{
    return (struct layer){
        .token = link->id,
        .actor = link->actor,
        .unlisted_ask = link->rights->unlisted_ask,
        .delegate_only = bearer && link->rights->delegate_only,
    };
}

struct layer layer_of_policy(const struct policy *policy, bool managed, const char *actor)
{
    return (struct layer){
        .policy_version = managed ? 0 : policy_version(policy),
        .managed = managed,
        .actor = actor,
    };
}

static void add_rights(const struct layers *layers, const struct rights *rights, bool of_project,
                       struct layer *layer)
{
    for (size_t i = 0; i < rights->count; i++) {
        struct resolved right = sets_resolve(policy_sets(layers->policy), &rights->items[i]);
        if (!layers->wanted(&right.rule) || (of_project && right.rule.effect != EFFECT_DENY) ||
            (layer->delegate_only && right.rule.action != ACTION_DELEGATE))
            continue;
        right.rule.of_project = of_project;
        for (size_t j = 0; j < right.count; j++)
            *APPEND(layer->rules, layer->rule_count) = resolved_rule(&right, j);
    }
}

static void add_link(struct layers *layers, const struct chain_link *link, bool bearer,
                     const struct rights *project)
{
    struct layer layer = layer_of_link(link, bearer);
    if (project)
        add_rights(layers, project, true, &layer);
    add_rights(layers, link->rights, false, &layer);
    *APPEND(layers->items, layers->count) = layer;
}

void layers_add_link(struct layers *layers, const struct chain_link *link, bool bearer)
{
    add_link(layers, link, bearer, NULL);
}

void layers_fill_token(struct layers *layers, size_t index, const struct rights *rights)
{
    add_rights(layers, rights, false, &layers->items[index]);
}

/* Drops the rules of other repositories, and where the repository is unknown, allows that need it.
 */
static void settle_repos(struct layer *layer, const char *repo)
{
    size_t kept = 0;
    for (size_t i = 0; i < layer->rule_count; i++) {
        struct rule rule = layer->rules[i];
        enum truth here = repos_test(rule.repos, repo);
        if (here == TRUTH_TRUE)
            rule.repos = NULL;
        if (here == TRUTH_TRUE || (here == TRUTH_UNKNOWN && rule.effect != EFFECT_ALLOW))
            layer->rules[kept++] = rule;
    }
    layer->rule_count = kept;
}

const struct rulebook *layers_rulebook(const struct layers *layers, size_t index)
{
    const struct policy *policy = layers->policy;
    return policy_rulebook(layers->items[index].managed ? policy_managed(policy) : policy);
}

void layers_fill_policy(struct layers *layers, size_t index)
{
    const struct rulebook *book = layers_rulebook(layers, index);
    struct audiences large = {0};
    rulebook_fill(book, layers->wanted, &layers->items[index], layers->has_tables ? &large : NULL);
    for (size_t i = 0; i < large.count; i++)
        *APPEND(layers->tables, layers->table_count) =
            (struct layer_table){index, book, &book->audiences[large.items[i]]};
    free(large.items);
    settle_repos(&layers->items[index], layers->repo);
}

static void add_policy_layer(struct layers *layers, const struct policy *policy, const char *actor)
{
    const struct rulebook *book = policy_rulebook(policy);
    struct layer layer = layer_of_policy(policy, policy != layers->policy, actor);
    for (size_t i = 0; i < layers->count; i++) {
        const struct layer *earlier = &layers->items[i];
        if (!earlier->token && earlier->managed == layer.managed &&
            rulebook_treats_alike(book, earlier->actor, actor))
            return;
    }
    *APPEND(layers->items, layers->count) = layer;
    if (!layers->fills_later)
        layers_fill_policy(layers, layers->count - 1);
}

void layers_add_policy(struct layers *layers, const char *actor)
{
    for (const struct policy *policy = layers->policy; policy; policy = policy_managed(policy))
        add_policy_layer(layers, policy, actor);
}

void layers_add_chain(struct layers *layers, const struct chain *chain, bool bearer)
{
    for (size_t i = 0; i < chain->count; i++)
        add_link(layers, &chain->links[i], bearer && i == 0, i == 0 ? chain->project : NULL);
    for (size_t i = 0; i < chain->count; i++)
        layers_add_policy(layers, chain->links[i].actor);
}

void layers_done(struct layers *layers)
{
    for (size_t i = 0; i < layers->count; i++)
        free(layers->items[i].rules);
    free(TAKE(layers->items));
    free(TAKE(layers->tables));
    layers->count = layers->table_count = 0;
}
