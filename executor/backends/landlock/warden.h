/*
 * The warden is init's parent. It does for the command what Landlock cannot express, and refuses
 * what Landlock cannot see. It has no capability, and a Landlock domain of its own around init's.
 */
#pragma once

#include "executor/backends/landlock/view.h"

/* Answers calls until init has ended. SIGCHLD must be blocked. */
void warden_serve(const struct view *view, int trap, pid_t init);
