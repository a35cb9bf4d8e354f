/* Running git, on the host or in a sandbox. runners.h has the ways in which we do. */
#pragma once

#include "executor/backends/backend.h"

/* The arguments after `git`. A NULL ends them early, so a last one may be optional. */
#define GIT_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define GIT_MAX_AHEAD 4

/* The zero value is none. */
struct git_process {
    struct strings command;
    pid_t pid; /* while it is ahead */
    int input;
    int output;
    int complaints;
    int64_t started_ms;
};

struct git {
    struct manifest manifest;      /* on the host, only the directory and the environment count */
    const struct backend *backend; /* NULL for the host */
    char *program;
    char *spool;     /* a directory for temporary files */
    int lock;        /* git inherits it, so it stays held if we die first; or -1 */
    bool may_prompt; /* on the host, it keeps our terminal */
    unsigned timeout_s;
    unsigned setting_count;
    unsigned user_setting_count; /* the first so many are from the caller's variables */
    struct git_process *ahead;   /* GIT_MAX_AHEAD places */
};

/* The zero value gives no input, drops the output and demands success. */
struct git_io {
    struct span input;
    const int *input_fd; /* instead of `input`; read from its start */
    struct buf *output;
    const int *output_fd; /* instead of `output` */
    bool *said_no;        /* if set, the status 1 is an answer and not a failure */
};

/*
 * A git that inherits none of the caller's variables, and runs no hook, monitor or maintenance.
 * It is looked for in the caller's PATH, apart from relative entries and those below `distrusted`.
 */
MUST_USE int git_init(struct git *git, const struct strings *distrusted, const char *spool,
                      struct error *err);

/* Appends, as NAME=VALUE, our own variables that say where git's configuration is, or add to it. */
void git_user_variables(struct strings *out);

/* Passes those on. Only for a git that stays on the host, and before any git_set. */
void git_use_user_config(struct git *git);

/* Overrides a setting, like `git -c`. */
void git_set(struct git *git, const char *key, const char *value);

/* The same for each git that a command starts, after the settings that its variables hold. */
void git_add_setting(struct manifest *manifest, const char *key, const char *value);

/* Moves git into a sandbox that holds the system's directories and git's own installation. */
void git_confine(struct git *git, const struct backend *backend);

/* Adds the installation of another program on git's PATH to that sandbox. */
void git_admit_program(struct git *git, const char *name);

/* A failure carries what git said. Time and output are bounded. */
MUST_USE int git_run(const struct git *git, const char *const arguments[], struct git_io io,
                     struct error *err);

/*
 * Only for speed: starts on the host the git that a git_run with these arguments will soon need, so
 * that it loads while we do something else. It must either do nothing until its input comes, and
 * nothing if none does, or only answer a question whose answer cannot change meanwhile.
 */
void git_start_ahead(const struct git *git, const char *const arguments[]);

/* Gives no input to those that were not needed, and waits for them. git_done does so too. */
void git_dismiss(const struct git *git);

/* The first line of the output. With the status 1 and no output, *out is NULL. */
MUST_USE int git_ask(const struct git *git, const char *const arguments[], char **out,
                     struct error *err);

/* An empty file in git's spool that vanishes when it is closed, or -1. */
MUST_USE int git_temporary(const struct git *git, struct error *err);

/* Accepts the zero value. */
void git_done(struct git *git);
