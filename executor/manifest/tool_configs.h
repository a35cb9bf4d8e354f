/* Tools' settings among the system's files and the toolchains, which every sandbox may read. */
#pragma once

#include "executor/manifest/manifest.h"
#include "policy/decide/path_rules.h"

/*
 * Appends a cover for each that the manifest shows and that holds a credential. The others are
 * needed inside. `toolchains` may be NULL. Where a tool stops at a file that it cannot open, the
 * cover is an empty one of its kind, in the directory `state`.
 */
void tool_configs_hide(struct manifest *manifest, const struct toolchains *toolchains,
                       const char *state);

/* Makes those files. Call it before a backend gets any mount, or the run fails for lack of one. */
MUST_USE int tool_configs_furnish(const struct manifest *manifest, const char *state,
                                  struct error *err);

bool tool_configs_holds_credential(const char *path);
