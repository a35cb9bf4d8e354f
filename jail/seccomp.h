/* The system call filter. seccomp_rules.c says what it allows. */
#pragma once

#include "jail/shared/manifest.h"

/*
 * A command needs both halves, and each needs no_new_privs or CAP_SYS_ADMIN. The first is the slow
 * one, and leaves the calls that build a tree of mounts, so that init can take it on early.
 */
MUST_USE int seccomp_begin(struct error *err);
MUST_USE int seccomp_complete(struct error *err);

/* Does nothing where Landlock judges the connections to Unix sockets. */
MUST_USE int seccomp_limit_sockets(enum unix_sockets allowed, struct error *err);
