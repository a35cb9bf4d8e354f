/*
 * All that the jail is told about a run, and the one format in which it is told. The executor has
 * made every decision by then, so the mounts are a list of steps to carry out in order.
 */
#pragma once

#include "base/strings.h"
#include "jail/shared/landlock.h"
#include "jail/shared/message.h"

#define JAIL_MANIFEST_MAX_BYTES (256 << 20)

enum step_kind {
    /* In a tree that the jail builds. The first four also give `access` to what they mount. */
    STEP_BIND,    /* mounts the host's `source` at `path`; only a cover must not vanish */
    STEP_DEVICE,  /* the same for a device, which no other mount lets be opened */
    STEP_FRAME,   /* mounts an empty directory, for a STEP_SEAL to close */
    STEP_SCRATCH, /* mounts an empty directory that anybody can write */
    STEP_HIDE,    /* covers the host's `path` */
    STEP_LINK,    /* makes a symbolic link whose text is `source` */
    STEP_PIN,     /* keeps the host's `source` from being renamed or removed */
    STEP_SEAL,    /* makes the mount at `path` read-only */

    /* In a tree that is there already. `source` is a text from file_identity. */
    STEP_ALLOW,        /* gives `access` to `path`, unless it is missing */
    STEP_EXPECT_FILE,  /* fails unless `path` is the file `source` */
    STEP_EXPECT_COVER, /* fails unless `path` is some other file */
};

struct step {
    enum step_kind kind;
    enum landlock_access access;
    bool read_only;  /* the mount is to be, or is expected to be */
    bool may_create; /* a missing mount point */
    char *path;      /* absolute */
    char *source;
};

/* Zero is no bound. */
struct jail_limits {
    int64_t memory_bytes;
    int64_t pids;
    int64_t cpu_millis;
};

/* Which Unix sockets a command may make where Landlock cannot keep it from the host's. */
enum unix_sockets {
    UNIX_SOCKETS_ALL,
    UNIX_SOCKETS_CONNECTING, /* not datagram sockets, which reach an address without connect() */
    UNIX_SOCKETS_PAIRS,      /* only pairs of those, which cannot be connected anew */
};

/* The zero value is empty. */
struct jail_manifest {
    struct step *steps;
    size_t step_count;
    struct strings command;     /* empty for a session, whose commands come later */
    struct strings environment; /* NAME=VALUE */
    struct strings cgroups;     /* directories of control groups to join */
    char *directory;            /* where the command starts; NULL for "/" */
    struct buf trap_filter;     /* struct sock_filter, for a listener; or empty */
    struct jail_limits limits;
    int64_t scratch_bytes; /* for every STEP_SCRATCH and /dev/shm together */
    struct sandbox_term term;
    enum unix_sockets unix_sockets;
    bool trap_required;     /* else the command also starts if no listener can be had */
    bool landlock_required; /* in a mode that otherwise does without */
    bool pauses;    /* before the command, so that its starter can add mounts and listeners */
    bool has_image; /* whose variables lie under `environment` */
};

/* Appends the step with copies of its texts. A NULL `source` is "". */
void jail_manifest_add(struct jail_manifest *manifest, struct step step);

void jail_manifest_format(const struct jail_manifest *manifest, struct buf *out);

/* Accepts only what jail_manifest_format could have given. Anything else is ERR_INTERNAL. */
MUST_USE int jail_manifest_parse(struct span bytes, struct jail_manifest *out, struct error *err);

/* Gives a sealed memory file that holds the manifest, or -1. */
MUST_USE int jail_manifest_seal(const struct jail_manifest *manifest, struct error *err);

/* Reads such a file. A runtime with a kernel of its own cannot see the host's seals. */
MUST_USE int jail_manifest_read(int file, bool check_seals, struct jail_manifest *out,
                                struct error *err);

void jail_manifest_done(struct jail_manifest *manifest);
