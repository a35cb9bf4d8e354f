/*
 * Judging an agent's own file tools. No sandbox stands behind them, so this does what its mounts
 * would: an allow needs the real file, a deny holds for any of its names, and some places are
 * beyond every right. It takes one request, however many paths there are.
 */
#pragma once

#include "cli/hook/caller.h"
#include "cli/hook/needs.h"

/*
 * For a located caller, and needs that are all paths of one kind. A denial fails with ERR_DENIED.
 * What is left for the server to decide, because a rule asks first, is appended to *asks.
 */
MUST_USE int files_judge(struct caller *caller, const struct needs *needs, struct needs *asks,
                         struct error *err);
