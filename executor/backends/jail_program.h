/* The jail (jail/main.c), of which `writ` holds a copy, and how it is started. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define JAIL_PROGRAM_NAME "writ-jail"

/* A static executable. */
struct span jail_program_bytes(void);

/*
 * Gives a file to execute, or -1. That is the one installed beside `writ` if it is of the same
 * build and has the same owner, and else a sealed memory file, which takes longer to make. Call it
 * outside a new user namespace, in which all other users look alike.
 */
MUST_USE int jail_program_open(struct error *err);

/*
 * In a new process: executes that file, with no variable and no descriptor but `channel`, and
 * `warden` unless that is -1. A failure is told on `channel`.
 */
_Noreturn void jail_program_become(int program, const char *mode, int channel, int warden);
