/*
 * How much a worktree's shelves may hold, and what gives way when they are full.
 *
 * When the user's files have no room, a large file loses the older half of its own earlier copies,
 * but never the oldest. If that is not enough, the change fails. A replaceable file drops older
 * ones, and otherwise goes unkept. A full quota never stops an undo.
 */
#pragma once

#include <stdatomic.h>

#include "executor/workspace/undo/shelf.h"

/* For each worktree. WRIT_UNDO_LIMIT replaces the first. */
#define SHELF_PRECIOUS_BYTES (INT64_C(10) << 30)
#define SHELF_SPARE_BYTES (INT64_C(1) << 30)

/* In a file beside the shelves, which every process that adds to one has mapped. */
struct shelf_usage {
    _Atomic int64_t precious_bytes;
    _Atomic int64_t spare_bytes;
};

/* For a worktree's directory of shelves. NULL and errno on failure. Free it with munmap. */
MUST_USE struct shelf_usage *quota_map(const char *directory);

int64_t quota_cost(const struct kept *record);
_Atomic int64_t *quota_account(struct shelf_usage *usage, const struct kept *record);

/* For an open shelf. Makes room if it must and can. */
bool quota_has_room(struct shelf *shelf, const struct kept *record);

/* Removes it and frees its share of the quota. False if it is open. */
bool shelved_remove(const struct shelved *shelved);

/* Removes a worktree's directory of shelves, if it has none. */
void shelves_remove_empty(const char *directory);
