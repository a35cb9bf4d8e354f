/* What is wrong with a plan, gathered so that one attempt shows all of it. */
#pragma once

#include "base/json.h"
#include "cli/kit/arguments.h"

/* Appends {"worker","error","message"} to the list. */
void problems_add(json_t *problems, const char *worker, const struct error *problem);

/* Prints a list that is not empty. Gives the exit status of the first. */
int problems_print(const json_t *problems, const struct arguments *arguments);
