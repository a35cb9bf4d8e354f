#include "agents/agent.h"

const struct agent agent_claude = {
    .name = "claude",
    .title = "Claude Code",
    .home = {"CLAUDE_CONFIG_DIR", NULL, ".claude"},
    .launch = &launch_claude,
    .hook = &hook_claude,
};
