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
 * Connects a copy of the caller's socket, and gives 0 or an errno. Unless it `may_wait`, it gives
 * EINTR if the server's queue stays full for some milliseconds, and can be called again. For that
 * it takes over SIGALRM.
 */
int trap_connect(int trap, const struct trapped *call, const void *address, size_t len,
                 bool may_wait);

/*
 * trap_release for a call that has been described. The caller could turn a connect() that is
 * released into one to a host's Unix socket, so one that `is_walled` goes to trap_connect. False
 * if it still waits.
 */
bool trap_let_through(int trap, const struct trapped *call, bool may_wait);

/* Ends the call with 0 or an errno. One that has ended already is left alone. */
void trap_answer(int trap, uint64_t id, int result);
