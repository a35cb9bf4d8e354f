/* Copies of the user's instructions and settings for an agent, without their credentials. */
#pragma once

#include "agents/agent.h"
#include "git/worktree.h"
#include "policy/decide/path_judge.h"

/* All is borrowed. */
struct user_files {
    const struct agent *agent;
    const struct agent_link *link;
    const struct worktree_layout *layout;
    struct path_judge *judge; /* what it denies stays behind */
    const char *briefing;     /* follows the user's instructions */
};

/*
 * Brings them up to date in the private home, and removes the copies of what the user has removed.
 * It says what it left out whenever that has changed.
 */
MUST_USE int user_files_bring(const struct user_files *user_files, struct error *err);

/* Whether the token's rights would put the user's own files in the place of those copies. */
bool user_files_are_covered(const struct user_files *user_files);

/* The user's own file of that name, which is in the agent's home or starts with ~/. */
MUST_USE int user_files_locate(const struct agent *agent, const char *name, char **out,
                               struct error *err);
