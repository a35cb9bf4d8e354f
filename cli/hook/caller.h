/* Who made a tool call, and where. */
#pragma once

#include "agents/hook/settings_stack.h"
#include "cli/kit/session.h"
#include "git/repo/checkout.h"
#include "project/project.h"
#include "tokens/claims.h"

/* An agent runs the call when its hook is late. The least patient waits 60 s by default. */
#define CALLER_TIMEOUT_MS 5000 /* for one request */
#define CALLER_ASK_TIMEOUT_S 40
#define CALLER_DEADLINE_S 50 /* for everything */

/* The zero value is safe to pass to caller_done. */
struct hook_caller {
    const struct agent *agent;
    struct session session;
    struct claims claims;     /* unverified until the server has taken the session's token */
    const char *token_file;   /* or NULL; borrowed */
    const char *conversation; /* the agent's id of its session, or NULL; borrowed */
    const char *transcript;   /* the file in which it keeps that, or NULL; borrowed */
    bool is_subagent;

    /* Set by caller_locate. */
    char *directory; /* absolute, as the agent spells it */
    char *repo;
    struct project project;
    struct checkouts checkouts;
    const struct checkout *worktree; /* the one of them that holds the directory */

    struct settings_stack settings; /* read by caller_settings */
    bool has_settings;
};

/* Never falls back to admin.token, and starts no server. */
MUST_USE int caller_open(const struct arguments *arguments, struct hook_caller *out,
                         struct error *err);

/* From here on the caller acts with `token`, which it takes. */
MUST_USE int caller_become(struct hook_caller *caller, char *token, struct error *err);

/* For a call that needs no worktree: finds the repository if the token names none, and its file. */
MUST_USE int caller_find_repo(struct hook_caller *caller, const char *directory, struct error *err);

/* Finds the repository and the worktree. `directory` is absolute. */
MUST_USE int caller_locate(struct hook_caller *caller, const char *directory, struct error *err);

/* For a located caller: the directory that the agent was started in, and its settings there. */
const char *caller_project(const struct hook_caller *caller);
const struct settings_stack *caller_settings(struct hook_caller *caller);

/* A POST, or a GET if `body` is NULL. */
MUST_USE int caller_request(struct hook_caller *caller, const char *path, const json_t *body,
                            json_t **out, struct error *err);

/* A new body for a check or an ask, with all that is known of where the call is made. */
MUST_USE json_t *caller_question(const struct hook_caller *caller, const char *action,
                                 const char *resource);

/* The server's decision, in *ruling. A denial fails with ERR_DENIED. Nobody is asked. */
MUST_USE int caller_check(struct hook_caller *caller, const json_t *question, struct ruling *ruling,
                          struct error *err);

/* Succeeds if it is allowed, or is approved in the queue within the time that a hook has. */
MUST_USE int caller_ask(struct hook_caller *caller, json_t *question, struct error *err);

void caller_done(struct hook_caller *caller);
