/* What the jail holds while it builds a sandbox, and the ways in which it can build one. */
#pragma once

#include "jail/mounts.h"
#include "jail/shared/manifest.h"

/* A descriptor is -1 where the mode has none. */
struct jail {
    const struct jail_mode *mode;
    enum jail_stage stage;
    struct jail_manifest manifest;
    struct mounts mounts;
    int rules; /* the command's Landlock ruleset */
    int root;
    int mount_namespace;
    int network;
    int terminal;        /* the command's side of it */
    int warden;          /* gets JAIL_BUILT in the supervisor's place */
    bool in_session;     /* it is confined already, and looks after one of a session's commands */
    bool has_own_kernel; /* as under gVisor, out of which no descriptor can be sent */
};

#define JAIL_INIT                                                                      \
    {                                                                                  \
        .rules = -1, .root = -1, .mount_namespace = -1, .network = -1, .terminal = -1, \
        .warden = -1                                                                   \
    }

/* After a failure of any of these, the process must exit. */
struct jail_mode {
    const char *name;

    /* Does what needs no manifest, and so can be done while the run is still being admitted. */
    int (*begin)(struct jail *jail, struct error *err);

    /* Carries out one step of the manifest. */
    int (*apply)(struct jail *jail, const struct step *step, struct error *err);

    /* After the last step. May be NULL. */
    int (*finish)(struct jail *jail, struct error *err);

    /* In the command's process: gives up everything else for good. NULL confines nothing. */
    int (*confine)(const struct jail *jail, struct error *err);

    /* Signals every other process of the sandbox. */
    void (*signal_all)(int signal_number);
};

/* NULL for an unknown name. */
const struct jail_mode *mode_named(const char *name);
