/* The known name that is nearest to a mistyped one. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct suggestion {
    const char *typed;
    const char *nearest; /* borrowed, or NULL if none is near */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *name);

/* Sets ERR_USAGE: the `noun` is unknown, and what may have been meant. */
void suggestion_format(const struct suggestion *suggestion, const char *noun, struct error *err);
