/* How the `worktree` verbs show a branch, its move and a private layer. */
#pragma once

#include "base/json.h"
#include "git/manage/manage.h"

/* Its short name, or a JSON null for NULL. */
MUST_USE json_t *report_branch(const char *branch);

/* Adds a move's members to `document`. `failure` is NULL if it succeeded. */
void report_add_move(json_t *document, const struct branch_move *move, const struct error *failure);

/* A new list of {"path","location","repository"}, for the layer in `state`, which may be NULL. */
MUST_USE json_t *report_layer(const char *state);

/* Prints a line for each entry of such a list, after `label`. */
void report_print_layer(const json_t *entries, const char *label);
