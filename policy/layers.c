#include "policy/layers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "policy/rulebook.h"

struct layer layer_of_link(const struct chain_link *link, bool bearer)
{
    return (struct layer){
        .token = link->id,
        .actor = link->actor,
        .unlisted_ask = link->rights->unlisted_ask,
        .delegate_only = bearer && link->rights->delegate_only,
    };
}

void layers_add_link(struct layers *layers, const struct chain_link *link, bool bearer)
{
    struct layer layer = layer_of_link(link, bearer);
    for (size_t i = 0; i < link->rights->count; i++) {
        struct resolved right = sets_resolve(policy_sets(layers->policy), &link->rights->items[i]);
        if (!layers->wanted(&right.rule) ||
            (layer.delegate_only && right.rule.action != ACTION_DELEGATE))
            continue;
        for (size_t j = 0; j < right.count; j++)
            *APPEND(layer.rules, layer.rule_count) = resolved_rule(&right, j);
    }
    *APPEND(layers->items, layers->count) = layer;
}

void layers_add_policy(struct layers *layers, const char *actor)
{
    const struct rulebook *book = policy_rulebook(layers->policy);
    for (size_t i = 0; i < layers->count; i++)
        if (!layers->items[i].token && rulebook_treats_alike(book, layers->items[i].actor, actor))
            return;

    struct layer layer = {.policy_version = policy_version(layers->policy), .actor = actor};
    rulebook_fill(book, layers->wanted, &layer);
    *APPEND(layers->items, layers->count) = layer;
}

void layers_add_chain(struct layers *layers, const struct chain *chain, bool bearer)
{
    for (size_t i = 0; i < chain->count; i++)
        layers_add_link(layers, &chain->links[i], bearer && i == 0);
    for (size_t i = 0; i < chain->count; i++)
        layers_add_policy(layers, chain->links[i].actor);
}

void layers_done(struct layers *layers)
{
    for (size_t i = 0; i < layers->count; i++)
        free(layers->items[i].rules);
    free(TAKE(layers->items));
    layers->count = 0;
}
