/* Starting the command. The jail's descriptors 0 to 2 become the command's. */
#pragma once

#include <sys/types.h>

#include "jail/jail.h"

/*
 * Forks, confines and executes the command, as the leader of a foreground process group. The trap
 * is set in that process alone, as its last step, so no call of the jail's own is ever held.
 */
MUST_USE int command_start(struct jail *jail, int terminal, pid_t *out, struct error *err);
