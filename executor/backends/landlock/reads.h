/* The warden opens what may be read beside a deny, where the command's own rules give nothing. */
#pragma once

#include "executor/backends/landlock/warden.h"

/* `error` is what the look-up of `location` gave. Gives a handler's result. */
int reads_handle(const struct warden *warden, const struct system_call *call,
                 const struct operation *operation, const struct location *location, int error);
