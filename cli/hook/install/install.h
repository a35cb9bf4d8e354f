/* Putting `writ hook TOOL` into a tool's settings, and taking it out again. */
#pragma once

#include "cli/kit/arguments.h"

extern const struct flag install_flags[];

/* Each serves its verb, whose operand is the tool, and prints what it did. */
MUST_USE int install_hook(const struct arguments *arguments, struct error *err);
MUST_USE int uninstall_hook(const struct arguments *arguments, struct error *err);
