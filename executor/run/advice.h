/* What to tell the user where the sandbox keeps a command from running as it does outside. */
#pragma once

#include "executor/run/manifest.h"

/* Borrowed. */
struct advice {
    const struct order *order;
    const struct caller *caller;
    const struct prepared *prepared;
    bool is_nested; /* the caller is a worker, who learns of no path that is not on PATH */
};

/* As the command starts: names the hidden programs in whose place others would run. */
void advice_on_start(const struct advice *advice);

/* For a command that was not found: adds the cause to the ending's message. */
void advice_on_not_found(const struct advice *advice, struct ending *ending);

/* For a command that ended by itself, with `status` as a shell gives it. */
void advice_on_end(const struct advice *advice, int status);
