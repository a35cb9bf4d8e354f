/*
 * The process that takes a run through its stages. It has a session of its own, so suspending or
 * killing `writ run`, its front, does not stop it from ending the command.
 */
#pragma once

#include "executor/gateway/gateway.h"

/* Forks one. protocol/caller.h has its messages. */
MUST_USE supervisor_spawner supervisor_spawn;
