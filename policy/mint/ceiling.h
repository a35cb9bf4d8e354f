/*
 * Holding new rights inside the layers above them. Denies play no part: they act at each decision.
 */
#pragma once

#include "policy/decide/layers.h"

/* A policy that allows something in more pieces than this leaves a preset's right as it is. */
#define CEILING_MAX_PIECES 64

struct ceiling {
    struct layers layers;
    const char *home;
    size_t budget;

    /* The first layers are this chain's, if it is set. */
    const struct chain *chain;
    uint64_t filled; /* a bit for each layer that has its rules, which most never need */
    size_t same_at;  /* where among a token's rights the last search ended */
};

/* With no layer yet. It borrows `policy` and `home`. */
struct ceiling ceiling_make(const struct policy *policy, const char *home);

/* Adds the first layers: each token, then the policy for each of their actors. Borrows `chain`. */
void ceiling_add_chain(struct ceiling *ceiling, const struct chain *chain);

/* ERR_DENIED, with an example, if a layer lacks part of the allow or ask. */
MUST_USE int ceiling_require(struct ceiling *ceiling, const struct right *right, struct error *err);

/* Adds to *out what is left of the right once each layer has cut it down. */
MUST_USE int ceiling_cut(struct ceiling *ceiling, const struct right *right, struct rights *out,
                         struct error *err);

void ceiling_done(struct ceiling *ceiling);
