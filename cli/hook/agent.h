/* The agent programs that `writ hook` serves, and how each one speaks. */
#pragma once

#include "base/json.h"
#include "policy/action.h"

/* Every one of them takes this status, with a reason on standard error, for a denial. */
#define AGENT_DENIAL_STATUS 2

enum agent_kind { AGENT_CLAUDE, AGENT_CODEX, AGENT_GEMINI, AGENT_AMP };

/* The answer to one tool call. The zero value denies. */
struct ruling {
    enum effect effect;
    bool abstains; /* an allow that leaves the agent's own prompts in place */
    char *reason;
    char *command; /* to run in place of the call's, or NULL */
};

void ruling_done(struct ruling *ruling);

struct agent {
    const char *name;
    const char *event; /* the one that comes before a tool call */
    enum agent_kind kind;
    bool rewrites; /* it lets a hook replace a command */
    bool prompts;  /* it lets a hook put a question to the user */

    /* Prints the ruling and gives the exit status. `input` is the call's, or NULL in a denial. */
    int (*answer)(const struct ruling *ruling, const json_t *input);
};

MUST_USE int agent_find(const char *name, const struct agent **out, struct error *err);

/*
 * A member's text, or NULL. Unlike json_get_text it takes every character for itself, as the agent
 * will.
 */
const char *agent_text(const json_t *object, const char *key);
