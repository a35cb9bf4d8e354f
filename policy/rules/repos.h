/* The repositories in which a policy's rule holds: its "repo" or "except_repo". No I/O. */
#pragma once

#include "base/json.h"
#include "policy/rules/condition.h"

/* The zero value is every repository. */
struct repos {
    struct strings paths; /* absolute, normal and sorted */
    bool only;            /* the rule holds in these alone; otherwise in all but these */
};

/* Reads the two members of a rule. *out always needs repos_done. Fails with ERR_USAGE. */
MUST_USE int repos_from_json(const json_t *rule, struct repos *out, struct error *err);

/* "repo" or "except_repo". */
const char *repos_key(const struct repos *repos);

/* Either may be NULL. Unknown if it depends on the repository, and `repo` is NULL. */
enum truth repos_test(const struct repos *repos, const char *repo);

/* Whether `outer` holds wherever `inner` does. Either may be NULL, for every repository. */
bool repos_contain(const struct repos *outer, const struct repos *inner);

/* *out, which must be zero, becomes `repos` less one in which it holds. False if none is left. */
bool repos_without(const struct repos *repos, const char *repo, struct repos *out);

void repos_done(struct repos *repos);
