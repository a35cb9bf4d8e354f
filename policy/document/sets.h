/* A policy's named lists, and the built-in ones that it has not replaced. */
#pragma once

#include "base/json.h"
#include "policy/rules/rights.h"
#include "policy/rules/rule.h"

#define SETS_MAX_DEPTH 32

struct set {
    char *name;             /* with its "@" */
    struct strings members; /* as written, with inner sets written out */
    /* A set may hold anything, so each syntax has its own reading, if every member has one. */
    struct strings patterns[SYNTAX_COUNT];
    bool readable[SYNTAX_COUNT];
    /* For a deny or an ask, with all that readings.h adds. Empty if `patterns` serves. */
    struct strings readings[SYNTAX_COUNT];
    bool cut_short; /* the policy had no room left for them */
};

struct sets {
    struct set *items; /* sorted by name */
    size_t count;
};

/* `definitions` is the policy's "sets", or NULL. *out needs sets_done even after a failure. */
MUST_USE int sets_from_json(const json_t *definitions, struct sets *out, struct error *err);

/* Fails with ERR_USAGE if there is no set of this name, which includes the "@". */
MUST_USE int sets_get(const struct sets *sets, const char *name, const struct set **out,
                      struct error *err);

/* The same, and also fails unless every member is a pattern for `action`. */
MUST_USE int sets_get_patterns(const struct sets *sets, const char *name, enum action action,
                               const struct strings **out, struct error *err);

/*
 * Fails unless the set may stand in a new rule or right. If it may not and sets_get_patterns
 * succeeds, it can stand in a stored one.
 */
MUST_USE int sets_check_use(const struct sets *sets, const struct right *right, struct error *err);

/* A right as rules: one for each pattern, and otherwise like `rule`. Everything is borrowed. */
struct resolved {
    struct rule rule; /* its own pattern is the only one, unless there are `members` */
    char *const *members;
    size_t count;
};

/* Fails closed on a set that has gone: an allow is nothing, and an ask or deny denies all. */
struct resolved sets_resolve(const struct sets *sets, const struct right *right);
struct rule resolved_rule(const struct resolved *resolved, size_t index);

void sets_done(struct sets *sets);
