/*
 * One question from a run's command about the run's own token, answered by a process outside the
 * sandbox. The command never gets the token or a way to the server, and all that it sends is
 * untrusted.
 *
 *   from the command:  whoami, check {action, resource, explain, directory, sandboxed},
 *                      ask {right, justification, ttl_seconds}, commit {paths} or {commits}
 *                      Each may name the `token` that it means, by its id.
 *   to the command:    answer {reply}, other (that is another token), or an error
 *   to the supervisor: accepted, and then perhaps ask {right, justification, timeout_ms}
 *                      or commit {denials}
 *   from it:           granted {waited}, noted, or an error
 */
#pragma once

#include "executor/lease/lease.h"
#include "executor/manifest/plan.h"
#include "executor/protocol/denials.h"
#include "executor/workspace/origins/origins.h"
#include "project/project.h"
#include "tokens/claims.h"

/* Borrowed. */
struct inquiry_setting {
    struct lease *lease;
    const struct claims *claims;
    const char *worktree; /* its name */
    const struct plan_setting *places;
    const struct origins *origins;
    bool has_egress;
    const struct project *project;

    /* Gives {doubt, refusal} for a commit that git is about to make. NULL if none is published. */
    int (*precheck)(const void *publisher, const json_t *question, json_t **out,
                    struct denials *denials, struct error *err);
    const void *publisher;
};

/* In a child of the supervisor, which is at the other end of `supervisor`. Serves one caller. */
void inquiry_serve(const struct inquiry_setting *setting, int listener, int supervisor);
