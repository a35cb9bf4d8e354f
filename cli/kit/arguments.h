/* The command line, parsed against a verb's flags and operands. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

enum flag_kind {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_LIST, /* text that may be given many times */
    FLAG_NUMBER,
    FLAG_DURATION,
};

/* A table of flags ends in a row without a name. */
struct flag {
    const char *name; /* with its dashes */
    enum flag_kind kind;
    const char *placeholder;
    const char *help;
};

/* Those that every verb takes. */
extern const struct flag common_flags[];

#define OPERANDS_UNLIMITED SIZE_MAX

struct verb_syntax {
    const char *operands; /* as the help shows them */
    size_t min_operands;
    size_t max_operands;
    bool takes_command;          /* the first operand ends the flags */
    const struct flag *flags[2]; /* either may be NULL; the first wins where both have a name */
};

struct argument {
    const struct flag *flag;
    const char *text; /* borrowed from the command line */
    int64_t number;   /* of FLAG_NUMBER, or the milliseconds of FLAG_DURATION */
};

struct arguments {
    struct argument *given;
    size_t count;
    struct strings operands;
    size_t passed_on; /* how many of them follow "--" */
};

/*
 * Fails with ERR_USAGE at the first fault, but reads on, so that *out still tells whether --json
 * or --report was given. A word that holds a token is a fault, and no message repeats it.
 */
MUST_USE int arguments_parse(const struct verb_syntax *syntax, const struct strings *words,
                             struct arguments *out, struct error *err);

/* Fails if `word` is a token, alone or after an equals sign. */
MUST_USE int arguments_refuse_token(const char *word, struct error *err);

/* The row of `table`, which may be NULL, that has this name; or NULL. */
const struct flag *flag_find(const struct flag *table, struct span name);

bool arguments_have(const struct arguments *arguments, const char *name);

/* NULL if the flag was not given. */
const char *arguments_text(const struct arguments *arguments, const char *name);

int64_t arguments_number(const struct arguments *arguments, const char *name, int64_t fallback);

/* Appends each value of the flag. */
void arguments_list(const struct arguments *arguments, const char *name, struct strings *out);

void arguments_done(struct arguments *arguments);
