/* A system call that waits for the guard. The caller can change its memory at any moment. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/macros.h"

/* Children that carry out a call which may block. */
struct helpers {
    size_t count;
    bool is_one; /* this process is one of them, and ends after its call */
};

struct system_call {
    int trap;
    int proc; /* the guard's own /proc */
    struct helpers *helpers;
    uint64_t id;
    pid_t thread;
    int number;
    uint64_t arguments[6];
};

/* A handler gives 0 or an errno for the caller, or one of these. */
enum {
    CALL_TO_KERNEL = -1, /* only where Landlock would judge whatever the arguments had become */
    CALL_ANSWERED = -2,  /* or will be, by whoever holds it */
    CALL_AGAIN = -3,     /* what its paths lead to has changed */
    CALL_DONE = -4,      /* the change has been made in another way */
};

/* Fills in the rest of a call whose first three are set. False if the caller has gone. */
MUST_USE bool call_receive(struct system_call *call);

/* While it does, its thread's number has not passed to another. */
bool call_still_waits(const struct system_call *call);

/*
 * For a call that waits for long: if the caller has a signal to handle, ends the call as any other
 * that sleeps, so that it is made again or fails with EINTR. True if it no longer waits.
 */
bool call_yield_to_signal(const struct system_call *call);

/* Takes a handler's result. */
void call_finish(const struct system_call *call, int result);

MUST_USE bool call_read(const struct system_call *call, uint64_t address, void *out, size_t len);

/* Gives 0 or an errno. */
MUST_USE int call_read_text(const struct system_call *call, uint64_t address, char out[PATH_MAX]);

/* The caller's file of that name in /proc, as it was at one moment; empty if it cannot be read. */
MUST_USE char *call_read_facts(const struct system_call *call, const char *name);

/* The number after `label` in such a text, or -1. */
long call_find_fact(const char *facts, const char *label, int base);

/* Both at once. */
long call_read_fact(const struct system_call *call, const char *name, const char *label, int base);

/* A copy of the caller's descriptor, or -1 and errno. */
MUST_USE int call_take(const struct system_call *call, int number);

/*
 * Makes a copy of `fd` the call's result, and closes `fd`. For -1 it gives errno. With
 * `closes_first`, which is slower, ours is closed before the caller goes on.
 */
int call_give(const struct system_call *call, int fd, bool close_on_exec, bool closes_first);

/* Puts a copy of `fd` in the place of the caller's `number`. */
MUST_USE bool call_replace(const struct system_call *call, int number, int fd, bool close_on_exec);

/*
 * Before a step that may block. Gives 0 in a child, which goes on and ends if the caller does. The
 * guard gets its result.
 */
MUST_USE int call_step_aside(const struct system_call *call);

/* 0 for a system call's success, else errno. */
int call_result(long result);
