/*
 * What a hook does before a file tool writes: it keeps each file for `writ undo`, and notes that
 * the agent made what comes next.
 *
 * An agent's session adds to one undo set, hook-SESSION-N, and keeps a file once however often it
 * edits it. If someone else changes the file between two edits, that version is kept too. Undo puts
 * back one version of a file from an undo set, so the session then goes on with the next N.
 */
#pragma once

#include "cli/hook/caller.h"
#include "executor/paths/host_judge.h"

/*
 * `paths` are real. `content` is all that they will hold, or NULL if that is unknown. Fails with
 * ERR_DENIED if a file that git could not bring back cannot be kept.
 */
MUST_USE int edits_prepare(const struct hook_caller *caller, struct host_judge *judge,
                           const struct strings *paths, const char *content, struct error *err);
