/* Changing and comparing policies as they were written. Each document must be a valid policy. */
#pragma once

#include "policy/document/policy.h"

/* Appends "deny exec:git push * to worker-* when CONDITION (reason)". */
void edit_describe(const struct written_rule *rule, struct buf *out);

/* The number, from 1, of the first rule in the list that equals `rule`, or 0. */
size_t edit_find(const json_t *rules, const json_t *rule);

/*
 * Takes one effect, actor, action and resource out of every rule in the list that names them and
 * has the same `when`, and leaves the rest of those rules as it was. `clause` has one item in each
 * list. If it names a repository, the right is taken out for that one alone; if not, rules with a
 * "repo" stay. False if no rule names it.
 */
bool edit_remove(json_t *rules, const struct written_rule *clause);

/*
 * A list of {"change":"removed"|"added","text"}, with the members of a rule that has one item in
 * each list and its number as "rule", or with "set" and "member". Order and grouping do not count.
 */
MUST_USE json_t *edit_difference(const json_t *from, const json_t *to);
