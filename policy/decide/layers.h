/* A chain and the policy written out as layers. The strings stay borrowed from them. */
#pragma once

#include "policy/decide/chain.h"
#include "policy/rules/rule.h"

/* The rules of a large audience that a layer has beside its own. */
struct layer_table {
    size_t layer;
    const struct rulebook *book;
    const struct audience *audience;
};

/* The zero value, with `policy` and `wanted` set, is empty. */
struct layers {
    const struct policy *policy;
    bool (*wanted)(const struct rule *rule); /* the rules to keep */
    const char *repo;                        /* or NULL; a rule keeps its `repos` only then */
    bool fills_later;                        /* the policy's layers are added without their rules */
    struct layer *items;
    size_t count;

    /* For an executor: `wanted` picks all that a table takes, and no rule for `exec`. */
    bool has_tables;
    struct layer_table *tables;
    size_t table_count;
};

/* The name and flags of a link's layer, without its rules. */
struct layer layer_of_link(const struct chain_link *link, bool bearer);

/* The same for `policy` as it applies to `actor`. `managed` if it is another's managed policy. */
struct layer layer_of_policy(const struct policy *policy, bool managed, const char *actor);

void layers_add_link(struct layers *layers, const struct chain_link *link, bool bearer);

/* Each gives its rules to a layer that was added without them. */
void layers_fill_token(struct layers *layers, size_t index, const struct rights *rights);
void layers_fill_policy(struct layers *layers, size_t index);

/* Of one of the policy's layers. */
const struct rulebook *layers_rulebook(const struct layers *layers, size_t index);

/* The policy and any managed one for an actor, each unless it treats an earlier actor alike. */
void layers_add_policy(struct layers *layers, const char *actor);

/* Each token, then the policy for each of their actors. links[0] is the bearer if `bearer`. */
void layers_add_chain(struct layers *layers, const struct chain *chain, bool bearer);

void layers_done(struct layers *layers);
