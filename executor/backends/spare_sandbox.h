/*
 * A sandbox that is begun before its manifest is known, so that the kernel makes its namespaces
 * while the server admits the run, and its first mounts while git is prepared. Its jail starts
 * nothing until it has the whole manifest.
 */
#pragma once

#include "executor/backends/sandbox.h"

struct spare_sandbox {
    pid_t init;
    int channel;
    int host_mounts;          /* stirs when one comes or goes */
    struct manifest advanced; /* the mounts that it has been given */
};

/*
 * NULL if the backend cannot begin early, or fails to: sandbox_start then does all, and says why.
 */
MUST_USE struct spare_sandbox *spare_sandbox_start(const struct backend *backend,
                                                   const int stdio[3]);

/*
 * Moves its init off the caller's processor, and leaves it free to run anywhere. The kernel tends
 * to wake the caller where the init is at work, and then the two take turns beside an idle
 * processor.
 */
void spare_sandbox_move_aside(const struct spare_sandbox *spare);

/* At most once: hands over the first `count` mounts of a manifest that is not yet whole. */
void spare_sandbox_advance(struct spare_sandbox *spare, const struct manifest *manifest,
                           size_t count);

/*
 * Hands over the spec, whose backend and streams are those given above and which joins no network.
 * False if that cannot be done, if the spare's copy of the host's mounts is out of date, or if the
 * manifest no longer begins with what was advanced.
 */
MUST_USE bool spare_sandbox_brief(const struct spare_sandbox *spare,
                                  const struct sandbox_spec *spec);

/* Ends its init, unless that was taken. */
void spare_sandbox_free(struct spare_sandbox **spare);
