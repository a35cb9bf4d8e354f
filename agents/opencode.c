#include "agents/agent.h"

const struct agent agent_opencode = {
    .name = "opencode",
    .title = "opencode",
    .home = {"XDG_CONFIG_HOME", "opencode", ".config/opencode"},
    .launch = &launch_opencode,
};
