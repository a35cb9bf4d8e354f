/*
 * A sandbox that takes one command after another. Its commands must descend from one confined
 * process to share a Landlock domain and a trap, so init starts a launcher in a command's place.
 *
 * For each JAIL_ENTER the launcher forks a monitor, which is to that command what init is to a
 * whole run. It also stays with the processes that the command leaves behind. It speaks init's
 * messages on the new channel:
 *
 *   JAIL_STREAMS    a missing descriptor asks for a terminal, which JAIL_TERMINAL then sends out
 *   JAIL_MANIFEST   of which count the command, the directory, the term, and changes to variables
 *
 * Both are as confined as the commands, which can take them over. Nothing that they say is trusted.
 */
#pragma once

#include <sys/types.h>

#include "jail/jail.h"

/* In init. Gives the launcher once it is confined, and a channel to it that never waits. */
MUST_USE int session_start(struct jail *jail, pid_t *launcher, int *channel, struct error *err);
