/* Tools that no table has: an MCP server's, and those of a newer agent. No I/O. */
#pragma once

#include "agents/hook/needs.h"

/*
 * Adds the right to the tool, and what its arguments look like: commands, paths and patches.
 * A path counts as written unless the tool's name says that it only reads. With `sandboxes`,
 * a command is refused unless it is an MCP server's, since the agent would run it outside.
 */
MUST_USE int unknown_add_needs(const char *name, const json_t *input, bool sandboxes,
                               struct needs *needs, struct error *err);
