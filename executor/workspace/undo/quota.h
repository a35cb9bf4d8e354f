/*
 * How much a worktree's undo sets may hold, and what gives way when they are full.
 *
 * When the user's files have no room, a large file loses the older half of its own earlier copies,
 * but never the oldest. If that is not enough, the change fails. A replaceable file drops older
 * ones, and otherwise goes unkept. A full quota never stops an undo.
 */
#pragma once

#include <stdatomic.h>

#include "executor/workspace/undo/undo_set.h"

/* For each worktree. WRIT_UNDO_LIMIT replaces the first. */
#define UNDO_SET_PRECIOUS_BYTES (INT64_C(10) << 30)
#define UNDO_SET_SPARE_BYTES (INT64_C(1) << 30)

/* In a file beside the undo sets, which every process that adds to one has mapped. */
struct undo_set_usage {
    _Atomic int64_t precious_bytes;
    _Atomic int64_t spare_bytes;
};

/* For a worktree's directory of undo sets. NULL and errno on failure. Free it with munmap. */
MUST_USE struct undo_set_usage *quota_map(const char *directory);

int64_t quota_cost(const struct kept *record);
_Atomic int64_t *quota_account(struct undo_set_usage *usage, const struct kept *record);

/* For an open undo set. Makes room if it must and can. */
bool quota_has_room(struct undo_set *undo_set, const struct kept *record);

/* Removes it and frees its share of the quota. False if it is open. */
bool stored_set_remove(const struct stored_set *stored);

/* Removes a worktree's directory of undo sets, if it has none. */
void undo_sets_remove_empty(const char *directory);
