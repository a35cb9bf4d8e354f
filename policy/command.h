/* Commands as `exec` rules see them. Callers outside policy/ use request.h. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define COMMAND_MAX_BYTES (256 << 10)

/* Stands for a space inside a word, and for an empty word. No pattern holds it. */
#define COMMAND_INNER_SPACE '\x1f'

struct command {
    bool opaque;    /* it holds shell syntax, so what it would launch is unknown */
    char *exact;    /* what an allow must match */
    char *plain;    /* the words, joined by spaces */
    size_t *starts; /* ascending offsets in `plain` at which the real program may be named */
    size_t start_count;
};

/* *out must be zero. Each fails with ERR_USAGE for an empty command, or with ERR_TOO_LARGE. */
MUST_USE int command_from_line(const char *line, struct command *out, struct error *err);
MUST_USE int command_from_argv(const struct strings *argv, struct command *out, struct error *err);

/* The pattern without its final " *", which is optional; the whole pattern if it has none. */
struct span command_bare_pattern(struct span pattern);

/* Whether the pattern names the command just as it stands. Only "*" names an opaque one. */
bool command_matches(const struct command *command, const char *pattern);

/* Whether it names what the command may launch, behind paths, assignments and wrappers. */
bool command_may_launch(const struct command *command, const char *pattern);

void command_done(struct command *command);
