/* The ruling on one tool call. */
#pragma once

#include "cli/hook/caller.h"

/* `directory` is absolute. A denial fails with ERR_DENIED. *out needs ruling_done either way. */
MUST_USE int judge_call(struct hook_caller *caller, const char *tool, const json_t *input,
                        const char *directory, struct ruling *out, struct error *err);
