#include "agents/agent.h"

const struct agent agent_codex = {
    .name = "codex",
    .title = "Codex",
    .home = {"CODEX_HOME", NULL, ".codex"},
    .launch = &launch_codex,
    .hook = &hook_codex,
};
