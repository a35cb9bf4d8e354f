/*
 * What `writ run` asks of a supervisor: the options, and the caller's streams, directory and
 * variables. From inside a sandbox, all of it is untrusted.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/system/channel.h"

/* How a run treats what needs approval. */
struct ask_terms {
    bool never_wait;    /* --no-ask */
    int64_t timeout_ms; /* 0 is the server's default */
};

/* Where a session's command starts. */
enum session_cd {
    CD_CALLERS,
    CD_FOLLOW, /* --follow-cd: where the last command with --keep-cd ended */
    CD_KEEP,   /* --keep-cd: the same, and the next starts where this one ends */
};

/* Everything is borrowed. Only `token`, and `command` or `shell`, must be set. */
struct run_options {
    const char *token;
    struct strings command;
    const char *shell; /* a line for sh -c */
    const char *worktree;
    const char *backend;
    const char *team;
    const char *join; /* the run whose loopback to share */
    const char *session;
    bool session_per_worktree; /* `session` is the start of a name that the worktree completes */
    pid_t owner;               /* a process with which a new session ends, or 0 */
    enum session_cd cd;
    struct strings home_seeds;
    const char *failure_log; /* a file, whose end the command gets to read */
    int64_t timeout_ms;
    bool detach; /* return once the command has started; its output goes to a log */
    bool tty;    /* and it has a terminal */
    bool force;
    bool trace;
    bool standing; /* report what is left uncommitted and unpublished */
    bool no_setup; /* leave out the setup of writ.json */
    bool is_writs; /* that setup, or the check of a merge. It starts at the root. No flag sets it */
    bool moves_home; /* $HOME leads to the private home by a path that no right can cover */
    struct ask_terms ask;
};

/* The run from whose sandbox an order comes. Borrowed. */
struct outer_run {
    const char *id;
    const char *token_id;
    const char *repo;
    const char *home;
    pid_t gateway; /* which ends with it */
};

/*
 * Starts a supervisor that serves the front at the other end of `front`. `outer` is the run from
 * whose sandbox the order comes, or NULL. Gives its pid, or -1.
 */
typedef pid_t supervisor_spawner(int front, const struct outer_run *outer, struct error *err);

/* The fields are those of run_options, owned. */
struct order {
    char *token;
    struct strings command;
    char *shell;
    char *worktree;
    char *backend;
    char *team;
    char *join;
    char *session;
    bool session_per_worktree;
    int owner; /* a pidfd, or -1 */
    enum session_cd cd;
    struct strings home_seeds; /* absolute and normal */
    char *failure_log;         /* the text itself */
    int64_t timeout_ms;
    bool detach;
    bool tty;
    bool force;
    bool trace;
    bool standing;
    bool no_setup;
    bool is_writs;
    bool moves_home;
    struct ask_terms ask;

    char *directory;      /* NULL if it has been removed */
    char *kept_directory; /* inside a session: where its command starts in place of that; or NULL */
    char *opened_by;      /* in the order for a session's own run: the run of its first command */
    struct strings environment;
    int stdio[3];
};

#define ORDER_INIT                           \
    {                                        \
        .owner = -1, .stdio = { -1, -1, -1 } \
    }

MUST_USE int order_send(int channel, const struct run_options *options, struct error *err);

/* Orders the session that a command's order names, for the admitted run `opened_by`. */
MUST_USE int order_send_for_session(int channel, const struct order *command, const char *opened_by,
                                    struct error *err);

/* Whether it runs a command in a session, and so has no sandbox of its own. */
bool order_enters_session(const struct order *order);

/* The line of -c LINE, or of a shell that has only `-c LINE` for arguments. Else NULL. */
const char *order_shell_line(const struct order *order);

/* *out starts as ORDER_INIT, and needs order_done even after a failure. */
MUST_USE int order_read(struct message *message, struct order *out, struct error *err);

void order_close_streams(struct order *order);
void order_done(struct order *order);
