/*
 * `writ check read PATH` and `writ check write PATH`. The path judge knows the files, and the
 * server knows the worktree right and the approvals, and records the question. Both are asked.
 */
#pragma once

#include "client/client.h"
#include "policy/decide/path_judge.h"

/* Borrowed. */
struct path_check {
    struct client *client;
    const char *token;
    struct path_judge *judge;
    const char *state;    /* the worktree's state directory */
    const char *worktree; /* its name */
    bool is_inside;       /* the asker is in the sandbox, and must learn nothing of other files */
};

/*
 * `question` is a body for POST /v1/check, which this changes. *out is a reply like the server's.
 */
MUST_USE int path_check_answer(const struct path_check *check, enum action action, json_t *question,
                               json_t **out, struct error *err);
