/* The policy: the ceiling on every token. Immutable once it is shared, so threads need no lock. */
#pragma once

#include "base/json.h"
#include "policy/pattern/action.h"
#include "policy/rules/repos.h"

#define POLICY_MAX_BYTES (32 << 20)
#define POLICY_FILE_MAX_BYTES (128UL << 20) /* with its layout, comments and encoding */
#define POLICY_MAX_RULES 100000
#define POLICY_MAX_PATTERNS 1000000 /* with every list and set written out */
#define POLICY_MAX_REMARKS 1000

struct policy;

/*
 * Validates an untrusted {"sets","rules"}; a "version" member is ignored. It keeps no reference to
 * `document`. Fails with ERR_USAGE or ERR_TOO_LARGE, naming the rule (from 1) or the set, and
 * with the place as json_blame notes it.
 */
MUST_USE int policy_from_json(const json_t *document, struct policy **out, struct error *err);

/*
 * The same for a policy that was once accepted. A pattern that policy_from_json would now refuse
 * is taken literally, as it was then, and lint reports it.
 */
MUST_USE int policy_from_stored(const json_t *document, struct policy **out, struct error *err);

/* For an edit of `earlier`: what it already says counts as stored, and the rest as new. */
MUST_USE int policy_from_edit(const json_t *document, struct span earlier, struct policy **out,
                              struct error *err);

/* policy_from_stored, from text. */
MUST_USE int policy_parse(struct span text, struct policy **out, struct error *err);

/* What the first start installs. */
MUST_USE struct policy *policy_default(void);

/* Decisions name this number, which starts as 1. Set it before the policy is shared. */
void policy_set_version(struct policy *policy, int64_t version);
int64_t policy_version(const struct policy *policy);

/*
 * Puts a managed policy, which may be NULL and must outlive this one, above it as a further
 * ceiling. Set it before the policy is shared.
 */
void policy_set_managed(struct policy *policy, const struct policy *managed);
const struct policy *policy_managed(const struct policy *policy);

/* What is worth telling its author about a rule's pattern. */
struct remark {
    size_t rule;
    bool refused; /* in a new policy it would be */
    char *message;
};

/* The first POLICY_MAX_REMARKS, in the order of the rules. They live as long as the policy. */
const struct remark *policy_remarks(const struct policy *policy, size_t *count);

size_t policy_rule_count(const struct policy *policy);

/* {"sets","rules"} as they were written, as compact JSON that lives as long as the policy. */
struct span policy_text(const struct policy *policy);

/* A new {"version","sets","rules"}. */
MUST_USE json_t *policy_to_json(const struct policy *policy);

/* One rule as it was written, but for stray spaces. Its lists are not empty. */
struct written_rule {
    enum effect effect;
    struct strings actors;
    struct strings actions;
    struct strings resources;
    char *reason;          /* or NULL */
    char *when;            /* or NULL */
    struct strings except; /* actors whom it leaves out; may be empty */
    bool personal;         /* "files": "personal" */
    struct repos repos;
};

/* Checks the form alone, not the names and patterns. *out always needs written_rule_done. */
MUST_USE int written_rule_from_json(const json_t *value, struct written_rule *out,
                                    struct error *err);
MUST_USE json_t *written_rule_to_json(const struct written_rule *rule);

/* From "personal" or NULL. Only a deny or an ask of read and write may have it: ERR_USAGE. */
MUST_USE int written_rule_set_files(struct written_rule *rule, const char *files,
                                    struct error *err);

/* Whether both have the same `when`, or neither has one. */
bool written_rule_same_when(const struct written_rule *one, const struct written_rule *other);
void written_rule_done(struct written_rule *rule);

void policy_free(struct policy **policy);
