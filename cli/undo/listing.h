/* `writ undo --list`. */
#pragma once

#include "cli/kit/arguments.h"
#include "executor/workspace/undo/shelf.h"

void listing_print_shelves(const struct arguments *arguments, const struct shelves *shelves);
void listing_print_files(const struct arguments *arguments, const struct shelved *shelved);
