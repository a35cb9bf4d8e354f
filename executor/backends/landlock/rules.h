/* The three Landlock domains of a sandbox, each inside the one before. All take a view's `host`. */
#pragma once

#include "base/error.h"
#include "executor/manifest/manifest.h"

/* The warden's: every allowed tree whole, with the denies in it left to the warden's judgement. */
MUST_USE int rules_for_warden(const struct manifest *host, const char *spool, int *rules,
                              struct error *err);

/* Init's: no fewer files, so that its only effect is to keep signals from the warden. */
MUST_USE int rules_for_init(int *rules, struct error *err);

/* The command's: only trees with no deny in them, so that no race with the warden gains a right. */
MUST_USE int rules_for_command(const struct manifest *host, int *rules, struct error *err);

/* Adds the sandbox's own terminal, once that is among descriptors 0 to 2. */
MUST_USE int rules_add_terminal(int rules, struct error *err);
