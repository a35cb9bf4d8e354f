/* All that Writ knows of an agent program. Each has one entry, in a file of its name. */
#pragma once

#include "agents/hook/protocol.h"
#include "agents/launch.h"

/* Where it keeps the user's settings. */
struct agent_home {
    const char *variable;       /* moves it, if that is set */
    const char *below_variable; /* the way from there, or NULL if the variable names it */
    const char *below_home;     /* the way from the user's home */
};

struct agent {
    const char *name;  /* as a user types it */
    const char *title; /* as its makers write it */
    struct agent_home home;
    const struct hook_protocol *hook;  /* NULL if it has no hook */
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
bool agent_can_launch(const struct agent *agent);

/* The directory of the user's settings. It is absolute, and may not exist. */
MUST_USE int agent_find_home(const struct agent *agent, char **out, struct error *err);
