/*
 * Recent answers of /v1/check, so that a question that is asked again need not be judged again.
 * It has a fixed size, and is safe in any thread. It knows nothing of who is alive: ask that first.
 */
#pragma once

#include "policy/pattern/action.h"
#include "server/state/state.h"

struct answers;

/* All that an answer by the rules alone depends on. */
struct asking {
    const struct state *state; /* under its read lock */
    const struct entry *bearer;
    struct span question; /* the request's body, as it was sent */
    int64_t minute;       /* of the journal, which must hear of each question once in it */
};

MUST_USE struct answers *answers_new(void);
void answers_free(struct answers **answers);

/* False unless the same was asked under the same rights and policy. Appends to `reply`. */
bool answers_recall(struct answers *answers, const struct asking *asking, enum effect *effect,
                    struct buf *reply);

/* Leaves out a long one. */
void answers_keep(struct answers *answers, const struct asking *asking, enum effect effect,
                  struct span reply);
