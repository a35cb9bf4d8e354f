/* The jail (jail/main.c), of which `writ` holds a copy, and how it is started. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define JAIL_PROGRAM_NAME "writ-jail"

/* A static executable. */
struct span jail_program_bytes(void);

/* Gives a sealed memory file that holds it, or -1. */
MUST_USE int jail_program_open(struct error *err);

/*
 * In a new process: becomes the jail, with no variable and no descriptor but `channel`, and
 * `warden` unless that is -1. A failure is told on `channel`.
 */
_Noreturn void jail_program_become(const char *mode, int channel, int warden);
