/*
 * The effective rights of one run, as a self-contained value. The server writes it at admission,
 * and the executor decides on it with the server's own code and words.
 *
 * It holds read, write, commit, branch, worktree, net, listen, env, team, sandbox and delegate, and
 * denies every other action. A run has no attributes, so no allow with a `when` is in it.
 */
#pragma once

#include "policy/decide/chain.h"
#include "policy/rules/rule_table.h"

/*
 * Immutable. To read paths off the layers: allowing write allows read, an ask or deny on read also
 * holds back write, and a pattern that starts with "/" and then "**" applies in the worktree too.
 */
struct grant {
    struct layer *layers; /* layers[0] is the bearer's; policy layers that repeat are left out */
    size_t layer_count;
    struct rule_table *tables; /* further rules of the policy's layers */
    size_t table_count;
    const char *home; /* or NULL */
    struct conditions conditions;
    struct strings storage;
};

/* A new JSON value, the same for the same rights, repository and policy version. */
MUST_USE json_t *grant_to_json(const struct chain *chain, const struct policy *policy);

/* The request header in which an executor names its tables: their keys with commas, or "none". */
#define GRANT_KNOWN_TABLES "Writ-Known-Tables"

/* The same with tables, unless `known_tables` is NULL. Those that it names go as their keys alone.
 */
MUST_USE json_t *grant_to_json_with(const struct chain *chain, const struct policy *policy,
                                    const char *known_tables);

/* Keeps no reference to `value`. A grant has at least one layer. Fails with ERR_USAGE. */
MUST_USE int grant_from_json(const json_t *value, struct grant **out, struct error *err);

/* The same, where `find` sets the bytes of a table that came as its key. False if it has none. */
typedef bool rule_table_finder(struct rule_table *table);
MUST_USE int grant_from_json_with(const json_t *value, rule_table_finder *find, struct grant **out,
                                  struct error *err);

/* Visits each rule of a layer that bears on the request, and others. For NULL it visits all. */
void grant_each_rule(const struct grant *grant, size_t layer, const struct request *request,
                     rule_visitor *visit, void *context);

void grant_decide(const struct grant *grant, const struct request *request, struct decision *out);

/* The effect alone, which saves wording the reason. */
enum effect grant_effect(const struct grant *grant, const struct request *request);

/* request_make with the grant's home and `root` (or NULL), grant_decide and decision_require. */
MUST_USE int grant_require(const struct grant *grant, enum action action, const char *resource,
                           const char *root, struct error *err);

/* rights_literals for the bearer's layer. Other layers may still refuse what it lists. */
bool grant_literals(const struct grant *grant, enum action action, struct strings *out);

void grant_free(struct grant **grant);
