#include "agents/agent.h"

const struct agent agent_amp = {
    .name = "amp",
    .title = "Amp",
    .home = {"XDG_CONFIG_HOME", "amp", ".config/amp"},
    .hook = &hook_amp,
};
