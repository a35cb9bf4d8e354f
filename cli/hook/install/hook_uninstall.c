#include "cli/hook/install/install.h"
#include "cli/kit/verb.h"

const struct verb verb_hook_uninstall = {
    .name = "hook uninstall",
    .summary = "Take Writ's hook out of an agent's settings",
    .examples = "writ hook uninstall codex\n",
    .syntax = {"TOOL", 1, 1, .flags = {install_flags}},
    .run = uninstall_hook,
};
