/*
 * Judging an agent's own file tools. No sandbox stands behind them, so this asks the judge that a
 * run has, and follows links itself. It takes one request, however many paths there are.
 */
#pragma once

#include "cli/hook/files.h"

/* Judges those of the needs that are paths. A denial fails with ERR_DENIED. */
MUST_USE int file_tools_judge(struct files *files, const struct needs *needs, struct error *err);
