/* What the server gives up once it has started, so that a flaw in it reaches little else. */
#pragma once

#include "base/json.h"

struct server;

/* The process's own, and for good. The zero value is that of one which has not tried. */
struct confinement {
    bool settled;
    bool landlock;
    bool seccomp;
    int landlock_errno; /* why the system does not offer it, or 0 */
    int seccomp_errno;
};

/*
 * Call it once the store is open and before any thread starts, so that every thread inherits it.
 * A later call does nothing. What the system does not offer is left out; other failures are errors.
 */
MUST_USE int confinement_enter(struct confinement *confinement, const struct server *server,
                               struct error *err);

/* Says what was left out, if anything. */
void confinement_log(const struct confinement *confinement);

/* The names of the mechanisms that hold. */
MUST_USE json_t *confinement_to_json(const struct confinement *confinement);
