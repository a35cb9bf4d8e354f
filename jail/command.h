/* Starting the command. The jail's descriptors 0 to 2 become the command's. */
#pragma once

#include <sys/types.h>

#include "jail/jail.h"

/*
 * In a child: gives up for good all that the manifest does not allow. The trap is set in that
 * process alone, as its last step, so no call of init's is ever held.
 */
MUST_USE int command_confine(struct jail *jail, struct error *err);

/*
 * Forks, confines and executes the command, as the leader of a foreground process group. In a
 * session, this process is confined already, and follows the command from directory to directory.
 */
MUST_USE int command_start(struct jail *jail, pid_t *out, struct error *err);
