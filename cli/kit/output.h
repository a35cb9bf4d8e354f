/* What verbs print. Text from outside reaches the terminal only escaped. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "cli/kit/arguments.h"

void output_document(const json_t *value);

/* Prints one line, and a newline after it. A newline inside it is escaped like any control. */
PRINTF(2, 3) void output_line(FILE *stream, const char *format, ...);

/* If --json was given, prints `value` and gives true. */
bool output_json(const struct arguments *arguments, const json_t *value);

/* Prints the error, and with `json` a document on standard output too. Gives the exit status. */
int output_failure(const struct error *cause, bool json);

/* Fails if anything printed so far was not written. */
MUST_USE int output_flush(struct error *err);

/* The ending of an English noun that is counted. */
const char *output_plural(size_t count);

/* A member's number, or 0. For display only. */
int64_t output_number(const json_t *object, const char *key);
