/* All that Writ knows of an agent program. Each has one entry, in a file of its name. */
#pragma once

#include "agents/launch.h"
#include "agents/ruling.h"
#include "agents/tools.h"

/* Where it keeps the user's settings. */
struct agent_home {
    const char *variable;       /* moves it, if that is set */
    const char *below_variable; /* the way from there, or NULL if the variable names it */
    const char *below_home;     /* the way from the user's home */
};

/* How its hook speaks. */
struct agent_hook {
    const char *event;    /* the one that comes before a tool call, or NULL if it has no hook */
    const char *settings; /* the file that lists hooks, in the agent's home */
    const char *advice;   /* what the user must do after installing */
    const struct tool *tools;
    int timeout_units_per_s;
    bool rewrites;        /* it lets a hook replace a command */
    bool prompts;         /* it lets a hook put a question to the user */
    bool decodes;         /* it reads %2e in a path as a dot */
    bool names_subagents; /* a call tells which sub-agent made it, and events tell of their lives */
    bool leaves_worktrees; /* it lets a hook make and remove its worktrees */

    /* The hook is a rule that starts a program, with the tool's input alone and its name here. */
    const char *tool_variable;

    /* Prints the ruling and gives the exit status. `input` is the call's, or NULL in a denial. */
    int (*answer)(const struct ruling *ruling, const json_t *input);
};

struct agent {
    const char *name;  /* as a user types it */
    const char *title; /* as its makers write it */
    struct agent_home home;
    struct agent_hook hook;
    const struct agent_launch *launch; /* NULL if `writ agent` cannot start it */
};

extern const struct agent agent_amp;
extern const struct agent agent_claude;
extern const struct agent agent_codex;
extern const struct agent agent_gemini;
extern const struct agent agent_opencode;

/* The table, which ends in NULL. */
extern const struct agent *const agents[];

/* Among those that are `suitable`, which the error lists. */
MUST_USE int agent_find(const char *name, bool (*suitable)(const struct agent *agent),
                        const struct agent **out, struct error *err);

bool agent_has_hook(const struct agent *agent);

/* The directory of the user's settings. It is absolute, and may not exist. */
MUST_USE int agent_find_home(const struct agent *agent, char **out, struct error *err);
