/*
 * A sandbox that is begun before its manifest is known, so that the kernel makes its namespaces
 * while the server admits the run, and its first mounts while git is prepared. Its init starts
 * nothing until it is briefed.
 */
#pragma once

#include "base/buf.h"
#include "executor/backends/sandbox.h"

struct spare {
    pid_t init;
    int channel;
    int host_mounts;     /* stirs when one comes or goes */
    struct buf advanced; /* the mounts that it has been given, as they were sent */
};

/*
 * NULL if the backend cannot begin early, or fails to: sandbox_start then does all, and says why.
 */
MUST_USE struct spare *spare_start(const struct backend *backend, const int stdio[3]);

/*
 * Moves its init off the caller's processor, and leaves it free to run anywhere. The kernel tends
 * to wake the caller where the init is at work, and then the two take turns beside an idle
 * processor.
 */
void spare_move_aside(const struct spare *spare);

/* At most once: hands over the first `count` mounts of a manifest that is not yet whole. */
void spare_advance(struct spare *spare, const struct manifest *manifest, size_t count);

/*
 * Hands over the spec, whose backend and streams are those given above and which joins no network.
 * False if that cannot be done, if the spare's copy of the host's mounts is out of date, or if the
 * manifest no longer begins with what was advanced.
 */
MUST_USE bool spare_brief(const struct spare *spare, const struct sandbox_spec *spec);

/* In its init: waits for either, and adds what came. `command` stays empty until the brief. */
MUST_USE int spare_await(int channel, struct manifest *manifest, struct strings *command,
                         struct sandbox_term *term, struct error *err);

/* Ends its init, unless that was taken. */
void spare_free(struct spare **spare);
