/* One verb for each agent, alike but for the name. */
#include "cli/hook/hook.h"

#include "cli/kit/verb.h"

#define HOOK_VERB(agent, title)                                                                 \
    static int run_##agent(const struct arguments *arguments, struct error *err)                \
    {                                                                                           \
        (void)err;                                                                              \
        return hook_serve(#agent, arguments, NULL);                                             \
    }                                                                                           \
    static int fail_##agent(const struct arguments *arguments, const struct error *cause)       \
    {                                                                                           \
        return hook_serve(#agent, arguments, cause);                                            \
    }                                                                                           \
    const struct verb verb_hook_##agent = {                                                     \
        .name = "hook " #agent,                                                                 \
        .summary = "Judge a tool call of " title,                                               \
        .details = "The tool starts this, with the call on standard input. It needs a token,\n" \
                   "and any failure is a denial.\n",                                            \
        .examples = "writ hook install " #agent " --token-file ~/agent.jwt\n"                   \
                    "writ hook " #agent " --token-file ~/agent.jwt < call.json\n",              \
        .leaves_files = true,                                                                   \
        .run = run_##agent,                                                                     \
        .fail = fail_##agent,                                                                   \
    }

HOOK_VERB(claude, "Claude Code");
HOOK_VERB(codex, "Codex");
HOOK_VERB(gemini, "Gemini CLI");
HOOK_VERB(amp, "Amp");
