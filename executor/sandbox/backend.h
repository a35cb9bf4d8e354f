/* The ways to confine a command. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"
#include "executor/manifest/manifest.h"

struct backend {
    const char *name;
    bool isolates; /* false: the command sees the host, and so the real repository */

    /* Like fork(): makes the sandbox's init. `network` is a namespace to join, or -1. */
    pid_t (*spawn)(int network, struct error *err);

    /* In init: builds the command's world. *rules is for `confine`, and *network for joiners. */
    int (*prepare)(const struct manifest *manifest, int *rules, int *network, struct error *err);

    /* In the command's process, just before exec: gives up everything else for good. */
    int (*confine)(int rules, struct error *err);

    /* In init: signals every other process of the sandbox. */
    void (*signal_all)(int signal_number);
};

extern const struct backend backend_native;
extern const struct backend backend_none;

/* NULL names the default. Refuses an unknown name, and `none` without its variable. */
MUST_USE int backend_find(const char *name, const struct backend **out, struct error *err);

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
