/* The guard as the overseer of the calls that guard/calls/ carries out. */
#pragma once

#include "executor/guard/guard.h"

/* `guard` has its first four members set, and must outlast the result. */
struct overseer overseer_of(struct guard *guard, const char *run);
