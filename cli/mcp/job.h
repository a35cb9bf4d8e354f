/* One tool call, in a process of its own, so that it holds nothing up and can be ended. */
#pragma once

#include <sys/types.h>

#include "cli/mcp/tools.h"

#define JOB_OUTPUT_BYTES (32UL * 1024) /* in one answer: half from the start, half from the end */

struct mcp_job {
    int64_t number; /* 0 in a free place */
    bool is_run;
    pid_t pid;     /* 0 once it has ended */
    int output_fd; /* each is -1 once it is drained */
    int result_fd;
    struct buf result;
    struct buf output; /* since the last answer */
    size_t omitted;

    json_t *request; /* the id of the call that waits for it, or NULL */
    int64_t deadline_ms;
    bool is_known; /* the client has been given its number */
    bool was_stopped;
};

/* The process has no input and no terminal, and dies with its parent. */
MUST_USE int job_start(const struct mcp_tool *tool, json_t *input,
                       const struct arguments *arguments, struct mcp_job *out, struct error *err);

/* Reads what there is, without blocking, and notices the end. */
void job_collect(struct mcp_job *job);

/* A run's supervisor ends the command's whole tree when this process is gone. */
void job_stop(struct mcp_job *job);

/* The result of tools/call, as things stand. The output is given only once. */
MUST_USE json_t *job_answer(struct mcp_job *job);

/* The result of a tools/call that failed. */
MUST_USE json_t *job_failure(const struct error *cause);

/* Stops it if need be, and frees its place. */
void job_done(struct mcp_job *job);

/* The session of a call. Refuses admin.token, even if it was named. */
MUST_USE int job_open_session(const struct arguments *arguments, struct session *out,
                              struct error *err);
