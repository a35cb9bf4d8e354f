/* A hook's answer to one tool call, and the parts of it that agents' formats share. */
#pragma once

#include "base/json.h"
#include "policy/pattern/action.h"

/* Every agent takes this status, with a reason on standard error, for a denial. */
#define RULING_DENIAL_STATUS 2

/* The zero value denies. */
struct ruling {
    enum effect effect;
    bool abstains; /* an allow that leaves the agent's own prompts in place */
    char *reason;
    char *field; /* an argument to change, or NULL */
    char *value; /* its new text */
    char *note;  /* for the model, or NULL */
};

void ruling_done(struct ruling *ruling);

/* Safe to show at a terminal, though it quotes the model's text. */
MUST_USE json_t *ruling_reason(const struct ruling *ruling);

/* An agent takes this in place of the call's whole `input`, so it has the other arguments too. */
MUST_USE json_t *ruling_input(const struct ruling *ruling, const json_t *input);

/* Prints a line of JSON and gives the exit status 0. Takes the reference to `document`. */
int ruling_print(json_t *document);

/* The answer to PreToolUse, in Claude Code's format. */
int ruling_print_pre_tool_use(const struct ruling *ruling, const json_t *input);
