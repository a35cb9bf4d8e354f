/* One life of a hook: an event on standard input, and the answer in the agent's own terms. */
#pragma once

#include "cli/kit/arguments.h"

/*
 * Gives the exit status. An agent runs the call when its hook breaks, so every failure here is a
 * denial: `fault` (what was wrong with the command line, or NULL), a late answer and a signal too.
 */
int hook_serve(const char *agent, const struct arguments *arguments, const struct error *fault);
