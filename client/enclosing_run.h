/* Whether this process is part of a run's command, and how it reaches that run's supervisor. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* In a sandbox, and the variable that names it where the backend shows it at another path. */
#define ENCLOSING_RUN_SOCKET "/run/writ/run.sock"
#define ENCLOSING_RUN_VARIABLE "WRIT_RUN_SOCKET"

/* Neither of these depends on a variable that the command could have unset. */
bool enclosing_run_exists(void);

/* The path of the socket, which the caller owns, or NULL if none is found. */
MUST_USE char *enclosing_run_socket(void);
