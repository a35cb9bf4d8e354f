/* User, mount, pid, network and IPC namespaces, without privilege. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Like fork(), into new namespaces in which the child is pid 1, has the caller's uid and gid, and
 * holds every capability. The network is new, with only a loopback, unless `network` names another
 * sandbox's. A host that does not allow this gives ERR_UNSUPPORTED with the remedy.
 */
MUST_USE pid_t namespaces_fork(int network, struct error *err);

/* The same with a new network, without waiting: a child that fails says why on `channel`. */
MUST_USE pid_t namespaces_fork_ahead(int channel);

/* Cheap: whether any of the usual obstacles is there. */
bool namespaces_in_doubt(void);

/* Enters such a network, and the user namespace that owns it, for good. False sets errno. */
MUST_USE bool namespaces_enter_network(int network);

/* The likely reason why this host refuses namespaces, with what to do about it. */
const char *namespaces_remedy(void);

/* Turns the failure of a privileged step in the child into ERR_UNSUPPORTED with that remedy. */
int namespaces_refused(struct error *err);
