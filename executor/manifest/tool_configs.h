/* Tools' settings among the system's files and the toolchains, which every sandbox may read. */
#pragma once

#include "executor/manifest/manifest.h"

/* Hides those that the manifest shows and that hold a credential. The others are needed inside. */
void tool_configs_hide(struct manifest *manifest);
