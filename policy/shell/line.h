/* All that a shell line may do, as far as its text tells. See docs/reference/rights.md. */
#pragma once

#include "policy/pattern/command.h"

struct line_command {
    char *shown;  /* as a person would type it */
    bool implied; /* it needs no allow */
    struct command command;
};

/* A redirect, once for each directory that the shell may be in. */
struct line_file {
    char *path; /* starts with "/", "~" or "."; as it was written, if it is not known */
    bool known;
    bool relative; /* it was written from the current directory or from the home */
    bool writes;
};

/* There is at least one command that is not implied. The zero value is safe for line_done. */
struct line {
    struct line_command *commands;
    size_t command_count;
    struct line_file *files;
    size_t file_count;
};

/* Where a line starts. Each path is absolute, or NULL if it is not known. */
struct line_start {
    const char *directory;
    const char *home;
    bool confined; /* a sandbox holds whatever the line's text does not show */
};

/* What cannot be understood becomes a command with a doubt. *out must be zero. */
void line_from_text(const char *text, const struct line_start *start, struct line *out);

/* The same for a program and its arguments, which no shell reads. `argv` is not empty. */
void line_from_argv(const struct strings *argv, const struct line_start *start, struct line *out);

/* Whether no command that starts with this program is ever understood. */
bool line_never_understands(const char *program);

void line_done(struct line *line);
