/* From a policy's "rules" to its rulebook, with every list, set and reading written out. */
#pragma once

#include "policy/document/rulebook.h"

/* The zero value has no rules. The book borrows from the other members, and from the sets. */
struct compiled_rules {
    struct rulebook book;
    struct conditions conditions;
    struct repos **repos;
    size_t repos_count;
    struct remark *remarks;
    size_t remark_count;
    struct strings storage;
};

/*
 * Fails as policy_from_json does, or with `stored` as policy_from_stored does. *out always needs
 * compiled_rules_done.
 */
MUST_USE int compiled_rules_from_json(const json_t *rules, const struct sets *sets, bool stored,
                                      struct compiled_rules *out, struct error *err);

void compiled_rules_done(struct compiled_rules *rules);
