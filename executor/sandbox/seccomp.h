/* The system call filter. seccomp_rules.c says what it allows. */
#pragma once

#include "base/error.h"

/* Needs no_new_privs. */
MUST_USE int seccomp_enforce(struct error *err);
