/* The guard as the change judge of the calls that guard/calls/ carries out. */
#pragma once

#include "executor/guard/guard.h"

/* `guard` has its first four members set, and must outlast the result. */
struct change_judge change_judge_of(struct guard *guard, const char *run);
