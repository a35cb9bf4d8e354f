/* A private layer as the `worktree` verbs show it. */
#pragma once

#include "base/json.h"

/* A new list of {"path","location","repository"}, for the layer in `state`, which may be NULL. */
MUST_USE json_t *desk_layer_json(const char *state);

/* Prints a line for each entry of such a list, after `label`. */
void desk_print_layer(const json_t *entries, const char *label);
