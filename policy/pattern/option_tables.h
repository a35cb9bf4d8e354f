/* What is known of the options of common programs. A program that is not here is read as getopt's.
 */
#pragma once

#include <stddef.h>

enum option_style {
    STYLE_ANYWHERE,    /* options may follow operands */
    STYLE_FIRST,       /* the first operand ends them, as it does for an interpreter */
    STYLE_SUBCOMMANDS, /* its own stand before a subcommand, which has others */
    STYLE_WORDS,       /* one dash starts a long name, and nothing is grouped */
};

/*
 * `options` has a space on either side of each entry:
 *
 *     -r,-R,--recursive   the names of one option
 *     -m,--message=       it takes a value, in the same word or the next
 *     -i,--in-place?      it may have one in the same word
 *     -c=!                it takes a value, and no option follows
 *     -D>df               it is short for -d and -f
 *     +>f                 so is this sign before an operand
 *
 * An option that is not listed has one name, and the word after it may be its value.
 */
struct option_table {
    const char *name; /* a program, or that and its subcommand */
    enum option_style style;
    const char *options;
};

extern const struct option_table option_tables[];
extern const size_t option_table_count;

/* `subcommand` may be NULL. NULL if there is no such table. */
const struct option_table *option_table_named(const char *program, const char *subcommand);
