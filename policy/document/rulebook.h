/* A policy's rules, indexed by actor, then by action and by the literal head of the pattern. */
#pragma once

#include "policy/document/policy.h"
#include "policy/document/sets.h"
#include "policy/pattern/prefix_index.h"
#include "policy/rules/rule_table.h"
#include "policy/rules/verdict.h"

/*
 * The rules that share one "actor": a name, a pattern or a set. A rule with "except" shares none.
 */
struct audience {
    struct prefix_index rules;
    struct prefix_index except; /* of the book's `exceptions` */

    /* If it has enough rules for a table: those, and the others but for `exec`. Else empty. */
    size_t *tabled;
    size_t tabled_count;
    size_t *others;
    size_t other_count;
    char *table_key;
};

/* One pattern for actors, which a set has many of. */
struct membership {
    const char *actors;
    size_t audience;
};

/* The zero value is empty. It borrows every string that it is given. */
struct rulebook {
    struct rule *rules;
    size_t rule_count;
    struct audience *audiences;
    size_t audience_count;
    struct membership *memberships;
    size_t membership_count;
    struct prefix_index by_actor; /* of memberships */
    const char **exceptions;      /* patterns for actors */
    size_t exception_count;
};

/* Building: the first two give an index for the next two. */
size_t rulebook_add_rule(struct rulebook *book, const struct rule *rule);
size_t rulebook_add_audience(struct rulebook *book, char *const *actor_patterns, size_t count);
void rulebook_address(struct rulebook *book, size_t rule, size_t audience);
void rulebook_except(struct rulebook *book, size_t audience, const char *actor_pattern);
void rulebook_seal(struct rulebook *book);

/* Whether an "except" takes the actor out of the audience. */
bool rulebook_leaves_out(const struct rulebook *book, size_t audience, struct span actor);

/* Tallies for one request that the actors of a chain are likely to share. Zero `count` first. */
struct tally_cache {
    size_t count;
    size_t audiences[8];
    struct tally tallies[8];
};

/* Adds the rules that speak to `actor` and bear on the request. */
void rulebook_tally(const struct rulebook *book, const char *actor, const struct request *request,
                    struct tally_cache *cache, struct tally *tally);

/* Whether `gives` takes one of the few allows to `actor` that the index has for the right's text.
 */
bool rulebook_plainly_allows(const struct rulebook *book, const char *actor,
                             const struct right *right,
                             bool (*gives)(const void *context, const struct rule *rule),
                             const void *context);

/* Whether the two actors belong to the same audiences, and so are bound by the same rules. */
bool rulebook_treats_alike(const struct rulebook *book, const char *actor, const char *other);

/* Places in a book's `audiences`. */
struct audiences {
    size_t *items;
    size_t count;
};

/*
 * Gives the layer, in order, the rules that speak to its actor and that `wanted` picks. With
 * `large`, an audience that has a table is added to that, and the layer gets only its `others`.
 */
void rulebook_fill(const struct rulebook *book, bool (*wanted)(const struct rule *rule),
                   struct layer *layer, struct audiences *large);

void rulebook_done(struct rulebook *book);

const struct rulebook *policy_rulebook(const struct policy *policy);
const struct sets *policy_sets(const struct policy *policy);
