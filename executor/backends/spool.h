/* A directory on the host that a backend has to itself for one sandbox. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

#define SPOOL_ALIASES "/dev/shm"

/* What `writ sandbox show` calls one. */
#define SPOOL_EXAMPLE "/RUN"

/* The owner's descriptors, after the command's streams. */
enum { SPOOL_CHANNEL_FD = 3, SPOOL_LOCK_FD, SPOOL_GUARD_FD };

struct spool {
    char *path; /* real */
    int lock;   /* while a process has it open, the directory is in use */
};

/* Makes one in the manifest's spool, or else in /tmp, and removes those that crashes have left. */
MUST_USE int spool_make(const struct manifest *manifest, struct spool *out, struct error *err);

/*
 * In a new process that is to own the directory: takes a name and a session of its own, blocks
 * every signal, and closes all descriptors but these. `guard` may be -1.
 */
MUST_USE bool spool_move_in(const struct spool *spool, const char *name, const int stdio[3],
                            int channel, int guard);

/* A very short path, also out of every command's reach, at which the owner may make a link. */
MUST_USE char *spool_alias(const char *path);

/* Removes the directory with all that is in it, and that link. */
void spool_remove(const struct spool *spool);

/* Lets go of it, and removes nothing. */
void spool_done(struct spool *spool);
