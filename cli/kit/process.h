/* Starting programs apart from our terminal. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

struct process_options {
    const char *program; /* looked up in PATH if it has no slash */
    char *const *words;
    const char *variable;  /* NAME=VALUE to set, or NULL */
    const char *directory; /* or NULL for the caller's */
    int log_fd;            /* standard output and error */
    int input_fd;          /* if not 0, its standard input */
    int output_fd;         /* if not 0, takes the place of the log as its standard output */
};

/*
 * The child has a session of its own, default signal handling, no other descriptor of
 * the caller's, and the caller's environment without its WRIT_TOKEN.
 */
MUST_USE int process_start(const struct process_options *options, pid_t *out, struct error *err);

/* Runs it to its end, and appends its output. Fails unless it exits with 0 in time. */
MUST_USE int process_capture(struct process_options options, int64_t timeout_ms, struct buf *out,
                             struct error *err);

/* The nearest ancestor that is no shell: the program that has had this one run. */
pid_t process_find_caller(void);
