/* The ports that `listen:` rights publish, each on a free port of the host's loopback. */
#pragma once

#include "policy/decide/grant.h"

#define PORTS_MAX 256

struct port {
    uint16_t inside;
    uint16_t outside;
    int listener;
};

/* The zero value is empty. */
struct ports {
    struct port items[PORTS_MAX];
    size_t count;
};

/* Appends each port that the bearer names and may publish, unless it is there. */
MUST_USE int ports_open(struct ports *ports, const struct grant *grant, struct error *err);

/* Closes those that the grant no longer allows. */
void ports_prune(struct ports *ports, const struct grant *grant);

void ports_done(struct ports *ports);
