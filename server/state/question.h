/*
 * May a token do this? What the rules say, before any approval. A path is judged as a run in its
 * worktree would find it.
 */
#pragma once

#include "server/state/token_entry.h"

struct server;

/* Everything is borrowed, and only `action`, with `resource` or `command`, must be set. */
struct question {
    const char *action;
    const char *resource;
    struct strings command; /* for exec, in place of a shell line */

    /* The circumstances, which bear on approvals and on the redirects of a command. */
    const char *repo;
    const char *worktree;
    const char *directory;
    const char *backend;
    bool sandboxed; /* the command would run in a sandbox */
    bool force;

    /* What the asker knows of the file system, which the server never opens. */
    const char *root;  /* of the worktree; absolute and normal */
    bool not_personal; /* as in struct request */
    bool not_obeyed;
};

/* Is shown each simple request that a question comes down to. */
struct witness {
    void (*see)(void *context, const struct request *part);
    void *context;
};

/* Borrows from the server's state. */
struct judge {
    const struct server *server;
    const struct claims *claims; /* by which paths are placed */
    struct chain chain;
    bool trial; /* the token itself did not ask, so nothing is to be learned */

    /* With a draft, question_decide reads that in place of the state's policy and needs no lock. */
    const struct policy *draft;
    struct witness witness; /* may be zero */
};

/* `entry` is open. */
struct judge judge_for(const struct server *server, const struct token_entry *entry);

/*
 * Asks the policy alone, as if for a root token that names everything. Fills and borrows *claims.
 */
struct judge judge_for_actor(const struct server *server, const char *actor, struct claims *claims);

/* The request, without the spellings that a path gets from its worktree. */
MUST_USE int question_request(const struct question *question, struct request *out,
                              struct error *err);

/* The same, but a command's redirects are placed as it would find them. */
MUST_USE int question_locate(const struct judge *judge, const struct question *question,
                             struct request *out, struct error *err);

/* Fails only if the question is malformed. */
MUST_USE int question_decide(const struct judge *judge, const struct question *question,
                             struct decision *out, struct error *err);

/*
 * One name for the resource, however it is spelled. A path in a worktree that the token may use is
 * "./PATH", which is the same in each of them. The caller owns *out.
 */
MUST_USE int question_subject(const struct judge *judge, const struct question *question,
                              char **out, struct error *err);
