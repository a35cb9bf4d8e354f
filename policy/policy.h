/* The policy: the ceiling on every token. Immutable once it is shared, so threads need no lock. */
#pragma once

#include "base/json.h"

#define POLICY_MAX_BYTES (32 << 20)
#define POLICY_MAX_RULES 100000
#define POLICY_MAX_PATTERNS 1000000 /* with every list and set written out */

struct policy;

/*
 * Validates an untrusted {"sets","rules"}; a "version" member is ignored. It keeps no reference to
 * `document`. Fails with ERR_USAGE or ERR_TOO_LARGE, naming the rule (from 1) or the set.
 */
MUST_USE int policy_from_json(const json_t *document, struct policy **out, struct error *err);

/* The same from text. */
MUST_USE int policy_parse(struct span text, struct policy **out, struct error *err);

/* What the first start installs. */
MUST_USE struct policy *policy_default(void);

/* Call before installing a policy: ERR_CONFLICT if `admin` could not manage tokens and policy. */
MUST_USE int policy_check_admin(const struct policy *policy, struct error *err);

/* Decisions name this number, which starts as 1. Set it before the policy is shared. */
void policy_set_version(struct policy *policy, int64_t version);
int64_t policy_version(const struct policy *policy);

/* {"sets","rules"} as they were written, as compact JSON that lives as long as the policy. */
struct span policy_text(const struct policy *policy);

/* A new {"version","sets","rules"}. */
MUST_USE json_t *policy_to_json(const struct policy *policy);

void policy_free(struct policy **policy);
