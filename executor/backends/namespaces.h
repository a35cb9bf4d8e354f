/* The namespaces that the jail starts in, and what to tell a user whose host refuses them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct namespaces_child {
    /* It may run in the caller's memory, and must soon execute a program or return, which ends it.
     */
    void (*become)(const struct namespaces_child *child);
    int channel;
    int program;
    const char *mode;
};

/*
 * Starts a child in new user and pid namespaces. The child is pid 1, has the caller's uid and gid,
 * and keeps through an exec the capabilities that the jail needs. It is in another sandbox's
 * `network`, unless that is -1. A host that does not allow this gives ERR_UNSUPPORTED with the
 * remedy. A child that fails sends JAIL_FAILED on its channel, and exits.
 */
MUST_USE pid_t namespaces_spawn(int network, const struct namespaces_child *child,
                                struct error *err);

/* Makes every namespace of a sandbox, to see whether that works. */
MUST_USE int namespaces_try(struct error *err);

/* In place of a descriptor: new user and mount namespaces, with the caller's uid and gid. */
#define NAMESPACES_NEW_MOUNTS (-2)

/*
 * Calls `act`, if there is one, in the namespace and in the user namespace that owns it. Nobody can
 * come back from there, so a child goes, with our memory and descriptors. False sets errno.
 */
MUST_USE bool namespaces_visit(int namespace, bool (*act)(void *context), void *context);

/* Turns the failure of a privileged step in the child into ERR_UNSUPPORTED with the remedy. */
int namespaces_refused(struct error *err);
