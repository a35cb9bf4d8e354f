/*
 * A program's arguments as options and operands, whatever their order, grouping and spelling.
 *
 * Of an option that has no table, only order, grouping and a long name that is cut short are seen
 * through, and the next word counts both as its value and as an operand. Out of a pattern's order,
 * an expansion counts as an option only after a dash, or if the line gives its variable one. A
 * pattern with a wildcard in its program's name is matched only as text.
 */
#pragma once

#include "base/strings.h"
#include "policy/pattern/command_word.h"
#include "policy/pattern/option_tables.h"

struct call_option {
    char *names; /* each with its dashes, and commas between them */
    char *value; /* or NULL; may have holes */
    size_t next; /* if not 0, `value` is only perhaps one, and is also the operand at next - 1 */
    bool listed; /* in the program's table, so its name is not cut short */
    bool global; /* it stands before a subcommand that has options of its own */
    bool any;    /* an expansion spells its name */
};

struct operand {
    char *text;
    bool repeats;
    bool optional; /* it may be the value of the option before it */
};

/* The zero value is empty. */
struct call_options {
    const struct option_table *table;    /* of the program */
    const struct option_table *subtable; /* of its subcommand, or NULL */
    struct call_option *options;
    size_t option_count;
    struct operand *operands;
    size_t operand_count;
};

/* Reads the words after `program`, in linear time. With no option among them, *out stays empty. */
void options_read(const char *program, const struct word *words, size_t count,
                  struct call_options *out);

/* Reads the words of a pattern by the tables that `command` was read by. */
void options_read_like(const struct call_options *command, const struct word *words, size_t count,
                       struct call_options *out);

void options_done(struct call_options *arguments);
