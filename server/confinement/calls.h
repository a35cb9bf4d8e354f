/* Which system calls the server may make, by seccomp. The only calls into libseccomp. */
#pragma once

#include "base/macros.h"

/* Gives 0, or -1 with errno. */
MUST_USE int calls_restrict(void);
