/* The first two stages of a run: verify the token here, and have the server admit the command. */
#pragma once

#include "executor/run_state.h"

MUST_USE int run_admit(struct run *run, struct error *err);
