/*
 * Puts an approval to the person at the terminal. Only a line that is typed after the question has
 * appeared answers it. Each call is quick, so that the caller can wait for other things too.
 */
#pragma once

#include <poll.h>

#include "base/json.h"

enum prompt_stage { PROMPT_CLOSED, PROMPT_HIDDEN, PROMPT_SETTLING, PROMPT_ASKING };

/* The zero value is closed, and then every call but prompt_open does nothing. */
struct prompt {
    enum prompt_stage stage;
    int terminal;
    json_t *approval;
    int64_t quiet_until_ms;
};

struct prompt_answer {
    const char *verb;  /* "approve" or "deny"; NULL while there is no answer */
    const char *scope; /* for "approve", unless a right is asked for */
};

/* What is asked, whole, escaped and in lines. */
void approval_describe(struct buf *out, const json_t *approval);

/* What became of it, as one line. The second starts with its id. */
void approval_describe_answer(struct buf *out, const json_t *approval);
void approval_describe_outcome(struct buf *out, const json_t *approval);

/* False, and nothing more, unless standard input and error are this process's own terminal. */
MUST_USE bool prompt_open(struct prompt *prompt, json_t *approval);

/*
 * Shows the question whenever this job comes to the foreground. Says what to wait for, and gives
 * the longest time to wait, or -1.
 */
int prompt_watch(struct prompt *prompt, struct pollfd *source);
struct prompt_answer prompt_read(struct prompt *prompt, const struct pollfd *source);

/* Before the job is suspended, so that it starts afresh. */
void prompt_hide(struct prompt *prompt);

/* Drops whatever is half typed. */
void prompt_close(struct prompt *prompt);
