/* The outermost and the innermost Landlock domain of a sandbox. Both take a view's `host`. */
#pragma once

#include "base/error.h"
#include "executor/guard/calls/call_context.h"
#include "executor/manifest/manifest.h"
#include "jail/shared/manifest.h"

/* The warden's: every allowed tree whole, with the denies in it left to the warden's judgement. */
MUST_USE int rules_for_warden(const struct manifest *host, const char *spool, int *rules,
                              struct error *err);

/* Adds to those what the change judge needs for itself. */
MUST_USE int rules_for_change_judge(const struct change_judge *change_judge, int rules,
                                    struct error *err);

/*
 * The command's, as steps for the jail: only trees with no deny in them, so that no race with the
 * warden gains a right.
 */
void rules_for_command(const struct manifest *host, struct jail_manifest *out);
