/* The guard's capabilities. It changes files with none, as the command would. False sets errno. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/*
 * With `may_return`, root keeps the power to read the command's memory, and can take the others up
 * again in privilege_enter.
 */
MUST_USE bool privilege_drop(bool may_return);

/* In a child: takes every capability over the mount namespace `mounts`, without entering it. */
MUST_USE bool privilege_take(int mounts);

/* The same, and enters it. */
MUST_USE bool privilege_enter(int mounts);
