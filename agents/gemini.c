#include "agents/agent.h"

const struct agent agent_gemini = {
    .name = "gemini",
    .title = "Gemini CLI",
    .home = {"GEMINI_CLI_HOME", ".gemini", ".gemini"},
    .launch = &launch_gemini,
    .hook = &hook_gemini,
};
