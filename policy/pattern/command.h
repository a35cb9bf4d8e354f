/* One simple command as `exec` rules see it. Callers outside policy/ use request.h. */
#pragma once

#include "base/strings.h"

struct call_options;
struct word;

/* Stands for a space inside a word, and for an empty word. No pattern holds it. */
#define COMMAND_INNER_SPACE '\x1f'

/* The zero value matches nothing but "*". */
struct command {
    const char *doubt;        /* if it is not understood, what it holds; static text */
    struct strings spellings; /* an allow must match one; the first is as it was written */
    const char *barred;       /* a pattern of @safe that does not allow it; static text */

    /* For asks and denies. */
    char *plain;    /* the words, joined by spaces */
    size_t *starts; /* ascending offsets in `plain` at which a program may be named */
    size_t start_count;
    char *marked; /* if a word has a hole: `plain` again, with its words kept apart */

    /* If the program has options. */
    struct call_options *options; /* or NULL */
    size_t program_end;           /* in `plain` */
    char *operands;               /* as `marked` is, after one word that stands for the program */

    /* Before a sandbox, a doubt may bear only on the rules that name one of these commands. */
    bool bounded;
    struct command *mentions;
    size_t mention_count;
};

void command_add_spelling(struct command *command, const struct word *words, size_t count);

/* Sets what asks and denies see. Each of the first `programs` words may name the program. */
void command_set_words(struct command *command, const struct word *words, size_t count,
                       size_t programs);

/* After that, lets them see through the options of words[program]. */
void command_set_options(struct command *command, const struct word *words, size_t count,
                         size_t program);

/* The pattern without its final " *", which is optional; the whole pattern if it has none. */
struct span command_bare_pattern(struct span pattern);

/* Whether the pattern names the command, whatever its holes turn out to be. */
bool command_matches(const struct command *command, const char *pattern);

/* Whether it names something that the command may launch. Linear in the command's length. */
bool command_may_launch(const struct command *command, const char *pattern);

/* A prefix of an ask or deny with which one of the keys of each command that it names starts. */
struct span command_pattern_key(struct span head);

/*
 * Calls `see` with each key of the command. Every pattern that bears on it starts like one of them.
 * False, with no call, if there is no such short list.
 */
MUST_USE bool command_each_key(const struct command *command,
                               void (*see)(void *context, const char *key), void *context);

void command_done(struct command *command);
