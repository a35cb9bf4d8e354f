/* One server to a home. The kernel lets go of the lock however the server ends. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Closing *fd releases it. Fails with ERR_CONFLICT if another server has the home. */
MUST_USE int lock_take(const char *home, int *fd, struct error *err);

/* The same for each holder of this lock until the machine restarts, and never another lock's. */
MUST_USE char *lock_name(int fd);

/* False for -1, and once the lock's file has been removed. */
bool lock_is_held(int fd);

/* The process on the home's socket: -1 if none listens, and 0 for one in another namespace. */
pid_t lock_find_server(const char *home);
