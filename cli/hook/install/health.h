/* Whether an agent that is started in the current directory would be under Writ's hook. */
#pragma once

#include "agents/agent.h"

/* The zero value is safe to pass to health_done. */
struct health {
    bool is_installed; /* here, or in the main checkout's settings */
    char *directory;
    struct strings problems; /* each keeps it from working here; a second line has the remedy */
    struct strings cautions; /* each could get round it */
};

/*
 * Reads the agent's settings, and asks the server about the token that they name. It starts no
 * server, and no program that the settings name.
 */
void health_examine(const struct agent *agent, struct health *out);

void health_done(struct health *health);
