/* A system call that waits for the warden. The caller can change its memory at any moment. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "executor/backends/landlock/view.h"

/* The newest listening sockets that a command can connect to. */
#define WARDEN_MAX_LISTENERS 1024

struct warden {
    const struct view *view;
    int trap;
    pid_t init;
    size_t helpers; /* children that carry out a call which may block */
    bool is_helper;
    uint64_t listeners[WARDEN_MAX_LISTENERS]; /* inodes */
    size_t listener_count;
};

struct call {
    struct warden *warden;
    uint64_t id;
    pid_t thread;
    int number;
    uint64_t arguments[6];
};

/* A handler gives 0 or an errno for the caller, or one of these. */
enum {
    CALL_TO_KERNEL = -1, /* only where Landlock would judge whatever the arguments had become */
    CALL_ANSWERED = -2,
};

MUST_USE bool call_read(const struct call *call, uint64_t address, void *out, size_t len);

/* A copy of the path at `address`, or NULL and errno. */
MUST_USE char *call_read_path(const struct call *call, uint64_t address);

/* The caller's file of that name in /proc, as it was at one moment; empty if it cannot be read. */
MUST_USE char *call_read_facts(const struct call *call, const char *name);

/* The number after `label` in such a text, or -1. */
long call_find_fact(const char *facts, const char *label, int base);

/* Both at once. */
long call_read_fact(const struct call *call, const char *name, const char *label, int base);

/* Makes a copy of `fd` the call's result, and closes `fd`. For -1 it gives errno. */
int call_give(const struct call *call, int fd, bool close_on_exec);

/* Puts a copy of `fd` in the place of the caller's `number`. */
MUST_USE bool call_replace(const struct call *call, int number, int fd, bool close_on_exec);

/* Before a step that may block. Gives 0 in a child, which goes on; the warden gets its result. */
MUST_USE int call_step_aside(const struct call *call);

/* 0 for a system call's success, else errno. */
int call_result(long result);
