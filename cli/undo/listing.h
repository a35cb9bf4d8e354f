/* `writ undo --list`. */
#pragma once

#include "cli/kit/arguments.h"
#include "executor/workspace/undo/undo_set.h"

void listing_print_undo_sets(const struct arguments *arguments, const struct undo_sets *undo_sets);
void listing_print_files(const struct arguments *arguments, const struct stored_set *stored);
