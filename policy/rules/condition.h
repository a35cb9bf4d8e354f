/*
 * A rule's `when`: comparisons joined by "and", on the attributes that an application vouches for.
 * Those are {"subject","action","resource","context"}, as in an AuthZEN evaluation.
 */
#pragma once

#include "base/json.h"

#define CONDITION_MAX_BYTES 1024

/* Immutable, so threads may share it. */
struct condition;

/* The owner of some conditions. The zero value has none. */
struct conditions {
    struct condition **items;
    size_t count;
};

/* Parses untrusted `text`. *out lasts as long as `owner`. Fails with ERR_USAGE or ERR_TOO_LARGE. */
MUST_USE int conditions_add(struct conditions *owner, const char *text,
                            const struct condition **out, struct error *err);
void conditions_done(struct conditions *owner);

const char *condition_text(const struct condition *condition);

/* Ordered so that "and" is the lesser of two. */
enum truth { TRUTH_FALSE, TRUTH_UNKNOWN, TRUTH_TRUE };

/*
 * A comparison is unknown if an attribute is missing, is null, or has a type that does not fit.
 * `attributes` may be NULL, which makes every condition unknown.
 */
enum truth condition_test(const struct condition *condition, const json_t *attributes);

/* The first comparison, as it was written, that has this result. Empty if none has. */
struct span condition_find(const struct condition *condition, const json_t *attributes,
                           enum truth result);
