/* A scratch database in $WRIT_HOME. It holds the keys, so it is not left lying about. */
#pragma once

#include "base/error.h"

/* The zero value is safe to pass to scratch_done. */
struct scratch {
    char *path;
    int fd;
};

/* Makes an empty file, and removes those that nobody has touched for an hour. */
MUST_USE int scratch_open(const char *home, struct scratch *out, struct error *err);

/* Closes it and leaves the file. The caller owns its path. */
MUST_USE char *scratch_keep(struct scratch *scratch);

/* Closes and removes it. */
void scratch_done(struct scratch *scratch);
