/* What every layer said to every part of a decision. */
#pragma once

#include "base/json.h"
#include "policy/rules/verdict.h"

/* Of each effect, so that a long line's refusal is not crowded out by what it may do. */
#define EXPLANATION_MAX_PARTS 32

/* Set `parts` to a list, which stays the caller's, and the rest to zero. */
struct explanation {
    json_t *parts; /* of {"action","resource","decision","layers"} */
    size_t counts[EFFECT_ALLOW + 1];
    size_t omitted;
};

/* Gives the part's list of layers to fill, or NULL if the part is omitted. */
json_t *explanation_add_part(struct explanation *explanation, const struct request *part,
                             enum effect effect);

/* A new {"layer":"token"|"policy"|"managed","token","actor","decision","rule","reason"}. */
MUST_USE json_t *explanation_of_layer(const struct layer *layer, const struct tally *tally,
                                      const struct request *part);
