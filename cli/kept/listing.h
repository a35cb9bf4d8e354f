/* `writ undo --list`. */
#pragma once

#include "cli/arguments.h"
#include "executor/workspace/shelf.h"

void listing_print_shelves(const struct arguments *arguments, const struct shelves *shelves);
void listing_print_files(const struct arguments *arguments, const struct shelved *shelved);
