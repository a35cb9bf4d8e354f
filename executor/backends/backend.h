/* The ways to confine a command. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"
#include "executor/manifest/manifest.h"

struct sandbox_spec;

/* When a run that names no backend may get this one. */
enum preference {
    PREFER_NEVER,
    PREFER_IF_ALONE, /* the token allows no other */
    PREFER_IF_NAMED, /* it is weaker, so a wildcard in the token is not enough */
    PREFER_IF_ALLOWED,
};

struct backend {
    const char *name;
    bool isolates;       /* false: the command sees the host, and so the real repository */
    bool applies_limits; /* itself, so it gets no control group from us */
    bool has_egress;     /* it has a network namespace that we can enter, and the jail in it */
    bool in_place;       /* it cannot mount, so it shows the host's files where they are */
    bool needs_resizing; /* it cannot bound scratch space, so we do that in a pause */
    int64_t slowness_ms; /* how much longer than usual it may take to end a tree */
    enum preference preference;

    /*
     * Starts a child, behind which is the jail, and sends the manifest. Gives its pid, or -1. The
     * caller closes *channel in either case.
     */
    pid_t (*start)(const struct sandbox_spec *spec, int *channel, struct error *err);

    /* May be NULL. Starts a jail that builds its own mounts, and sends it nothing (spare.h). */
    pid_t (*start_spare)(int *channel, struct error *err);

    /* Appends what it would make of the manifest, as lines for a person. */
    int (*explain)(const struct manifest *manifest, struct buf *out, struct error *err);

    /* May be NULL. True if a quick look finds nothing that could keep it from working here. */
    bool (*looks_usable)(void);

    /*
     * NULL is no. True if the file guard can work here: the command can have a listener and
     * Landlock, and a child of the supervisor may read its memory.
     */
    bool (*can_guard)(void);
};

extern const struct backend backend_native;
extern const struct backend backend_bubblewrap;
extern const struct backend backend_landlock;
extern const struct backend backend_container;
extern const struct backend backend_seatbelt;
extern const struct backend backend_none;

/* In order of preference, and then NULL. */
extern const struct backend *const backends[];

/* NULL is the first that works here. Refuses an unknown name, and `none` without its variable. */
MUST_USE int backend_find(const char *name, const struct backend **out, struct error *err);

/*
 * The first backend that works here, of those that a token names, or of all that it allows if it
 * has a `wildcard`. If one was passed over, *why says for what reason; else its message is empty.
 * If none works, it is the first of them, which will refuse for itself.
 */
const struct backend *backend_choose(const struct strings *named, bool wildcard, struct error *why);

/* What runs our own helpers for a run on `backend`: the same, if it can run the host's programs. */
const struct backend *backend_for_helpers(const struct backend *backend);

/* Whether a run on it can have overlays, as far as can be told without trying. */
bool backend_can_overlay(const struct backend *backend);

/* Proves that it confines a command here, with a canary file. */
MUST_USE int backend_try(const struct backend *backend, struct error *err);

/*
 * Runs one of our own helpers to its end, with `stdio` as its descriptors 0 to 2. argv[0] is looked
 * up in the manifest's PATH. *status is its exit status, or 128 plus its signal; past `timeout_ms`
 * it is killed and the call fails. Nothing that it started outlives the call.
 */
MUST_USE int backend_call(const struct backend *backend, const struct manifest *manifest,
                          const struct strings *command, const int stdio[3], int64_t timeout_ms,
                          int *status, struct error *err);

/*
 * What this host can enforce, found by trying: a list of {"name", "ok", "required", "detail"},
 * with a "remedy" where "ok" is false. Commands can run when every required check is ok.
 */
MUST_USE json_t *backend_diagnose(void);
