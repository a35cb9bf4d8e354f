/* Settings that the running agent was given as flags. For a hook that it has started. */
#pragma once

#include "agents/hook/settings_stack.h"

/* Appends those of Claude Code's --settings and --disallowedTools. `project` is where it started.
 */
void command_line_add_settings(const struct agent *agent, const char *project,
                               struct settings_stack *settings);
