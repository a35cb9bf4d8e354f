#include "cli/hook/install/install.h"
#include "cli/kit/verb.h"

const struct verb verb_hook_install = {
    .name = "hook install",
    .summary = "Put Writ's hook into an agent's settings",
    .details =
        "TOOL is claude, codex, gemini or amp. The hook will use the --token-file that is\n"
        "given here, else the tool's $WRIT_TOKEN. All else in the file stays as it is.\n"
        "It then says whether the hook is active in this directory, and what could defeat it.\n",
    .examples = "writ hook install codex --token-file ~/codex.jwt\n"
                "writ hook install claude --settings .claude/settings.local.json\n",
    .syntax = {"TOOL", 1, 1, .flags = {install_flags}},
    .run = install_hook,
};

const struct verb verb_hook_uninstall = {
    .name = "hook uninstall",
    .summary = "Take Writ's hook out of an agent's settings",
    .examples = "writ hook uninstall codex\n",
    .syntax = {"TOOL", 1, 1, .flags = {install_flags}},
    .run = uninstall_hook,
};
