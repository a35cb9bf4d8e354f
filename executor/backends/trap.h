/* The trap: the listener of a seccomp filter, at which calls of the command wait for an answer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "jail/shared/process.h"

/* A call that waits for trap_answer or trap_release. */
struct trapped {
    uint64_t id;
    pid_t thread;
    int socket;         /* the caller's number for it */
    char address[28];   /* as much as an IPv6 address takes */
    size_t address_len; /* 0 unless the call is a connect() whose address could be read */
    bool is_walled;     /* the kernel must not read its arguments again; see trap_let_through */
};

/*
 * Whether a command can have a listener here, and we may read its calls. `has_capability` says that
 * we hold CAP_SYS_PTRACE over it, as the owner of a user namespace does.
 */
bool trap_can_serve(bool has_capability);

/* For a backend's can_guard: that, and Landlock. */
bool trap_can_guard(bool has_capability);

/* For a connect() or a socket(). */
struct trapped trap_describe(uint64_t id, pid_t thread, int number, const uint64_t arguments[]);

/* A copy of the caller's socket, or -1 and errno. */
MUST_USE int trap_take_socket(int trap, const struct trapped *call);

/* Lets the kernel carry out the call. */
void trap_release(int trap, uint64_t id);

/*
 * The same for a call that has been described. The caller could turn a connect() that is released
 * into one to a host's Unix socket, so one that `is_walled` is made here, and may block. False if a
 * signal has interrupted that, and the call still waits.
 */
bool trap_let_through(int trap, const struct trapped *call);

/* Ends the call with 0 or an errno. One that has ended already is left alone. */
void trap_answer(int trap, uint64_t id, int result);
