/* The server's objects as people read them, for the verbs that share a view. */
#pragma once

#include "cli/kit/arguments.h"
#include "cli/kit/table.h"

/* Appends a row of a name and the member's value to a table of two columns, if it has a value. */
void show_member(struct table *table, const char *name, const json_t *object, const char *key);

/* The same for a time, with how far off it is. */
void show_time(struct table *table, const char *name, const json_t *object, const char *key);

/* Appends the rows of a token object. */
void show_token(struct table *table, const json_t *token);

/* Prints a newly signed token alone, or with --json its object. */
void show_signed_token(const struct arguments *arguments, const json_t *reply);

/* Warns of each run that did not answer a revocation or a kill. Gives the exit status. */
int show_unanswered(const json_t *reply);
