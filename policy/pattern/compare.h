/*
 * Containment and overlap of patterns in normal form. FINDING_NONE is a proof, and an example is a
 * resource that a request can name. Both are exact unless the budget runs out.
 */
#pragma once

#include "policy/pattern/automaton.h"

/* Steps, of a few nanoseconds each, for all the comparisons of one mint. */
#define COMPARE_BUDGET 20000000

/* So many patterns are tried with compare_plainly_covers, outside the budget. */
#define COMPARE_PLAIN_MAX 64

struct comparison {
    enum action action;
    const char *home; /* what "~" stands for, or NULL to keep it a space of its own */
    size_t *budget;
};

/* Looks for a resource that `inner` matches and none of `outer` does, and appends it. */
enum finding compare_excess(const struct comparison *comparison, const char *inner,
                            const char *const *outer, size_t outer_count, struct buf *example);

/* True only if `outer` matches all that `inner` does. It knows the common cases, with no search. */
bool compare_plainly_covers(enum action action, const char *outer, const char *inner);

/* Looks for a resource that both match, and appends it. */
enum finding compare_overlap(const struct comparison *comparison, const char *left,
                             const char *right, struct buf *example);
