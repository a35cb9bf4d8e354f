/* Child tokens for Claude Code's sub-agents. `event` is the hook's input, with an "agent_id". */
#pragma once

#include "cli/hook/caller.h"

/* Makes the caller act with the sub-agent's token, which is minted on first use. */
MUST_USE int subagent_enter(struct hook_caller *caller, const json_t *event, struct error *err);

/* Revokes the sub-agent's token, if it has one, which ends its runs. */
MUST_USE int subagent_stop(struct hook_caller *caller, const json_t *event, struct error *err);
