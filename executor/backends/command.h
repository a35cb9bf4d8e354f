/* Starting the command, from the sandbox's init, whose descriptors 0 to 2 become the command's. */
#pragma once

#include "executor/backends/init.h"

/*
 * If any of 0 to 2 is a terminal, opens a new one like it, makes that the session's, and puts it in
 * their place: the command never holds the caller's terminal. Otherwise it does nothing.
 */
MUST_USE int command_open_terminal(int *master, int *slave, struct error *err);

/* Forks, confines and executes the command, as the leader of a foreground process group. */
MUST_USE int command_start(const struct sandbox_spec *spec, const struct init_steps *steps,
                           int rules, int terminal, pid_t *out, struct error *err);
