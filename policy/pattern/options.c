/* Reads a command's words, or a pattern's, by the program's table. */
#include "policy/pattern/options.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* In a pattern for a program with no table, "-abcd" is a group and "-delete" is a name. */
#define GROUP_MAX_LETTERS 4

static const struct option_table unknown = {"", STYLE_ANYWHERE, ""};

struct scanner {
    struct call_options *out;
    const struct option_table *table; /* the one in force */
    const char *program;              /* NULL for a pattern */
    const struct word *next;
    const struct word *end;
    bool ended;                     /* no option follows */
    bool pending;                   /* the next word may be the last option's value */
    bool has_letter[UINT8_MAX + 1]; /* so that "-aaa" costs no more than "-a" */
};

/* One entry of a table. */
struct option_entry {
    struct span names; /* empty if there is none */
    const char *kind;  /* the text after them */
};

static struct option_entry find_entry(const struct option_table *table, struct span name)
{
    const char *options = table->options;
    const char *end = options + strlen(options);
    for (const char *found = options;
         (found = memmem(found, (size_t)(end - found), name.data, name.len)); found++) {
        if (found == options || !strchr(" ,", found[-1]) || found + name.len == end ||
            !strchr(" ,=?>", found[name.len]))
            continue;
        while (found[-1] != ' ')
            found--;
        size_t len = strcspn(found, " =?>");
        return (struct option_entry){{found, len}, found + len};
    }
    return (struct option_entry){.kind = " "};
}

static struct call_option *add_option(struct scanner *scanner, struct span names, bool listed,
                                      const char *value)
{
    struct call_option *option = APPEND(scanner->out->options, scanner->out->option_count);
    *option = (struct call_option){span_dup(names), xstrdup_optional(value), .listed = listed,
                                   .global = scanner->table->style == STYLE_SUBCOMMANDS};
    return option;
}

static void add_meaning(struct scanner *scanner, struct option_entry entry)
{
    for (const char *letter = entry.kind + 1; *letter != ' '; letter++) {
        struct span name = {(char[]){'-', *letter}, 2};
        add_option(scanner, find_entry(scanner->table, name).names, true, NULL);
    }
}

/* `value` is what follows the name in its word, or NULL. */
static void add_named(struct scanner *scanner, struct span name, struct option_entry entry,
                      const char *value)
{
    if (entry.kind[0] == '>') {
        add_meaning(scanner, entry);
        return;
    }
    if (entry.kind[0] == '=' && !value && scanner->next < scanner->end)
        value = scanner->next++->text;
    bool listed = entry.names.len > 0;
    add_option(scanner, listed ? entry.names : name, listed, value);
    scanner->pending = !listed && !value;
    scanner->ended = text_starts_with(entry.kind, "=!");
}

static void read_long(struct scanner *scanner, const char *text)
{
    struct span name = {text, strcspn(text, "=")};
    const char *value = text[name.len] ? text + name.len + 1 : NULL;
    struct option_entry entry = find_entry(scanner->table, name);
    /* To Go's programs, "--name" is "-name". */
    if (scanner->table->style == STYLE_WORDS && entry.names.len == 0 && text[1] == '-')
        entry = find_entry(scanner->table, name = (struct span){text + 1, name.len - 1});
    add_named(scanner, name, entry, value);
    if (strcspn(text, HOLES) < strcspn(text, "="))
        scanner->out->options[scanner->out->option_count - 1].any =
            text[1] == '-' || strchr(HOLES, text[1]);
}

static void read_group(struct scanner *scanner, const char *letters)
{
    for (const char *letter = letters; *letter; letter++) {
        if (strchr(HOLES, *letter)) {
            add_option(scanner, span_of("-"), false, NULL)->any = true;
            return;
        }
        struct span name = {(char[]){'-', *letter}, 2};
        bool *seen = &scanner->has_letter[(unsigned char)*letter];
        bool last = !letter[1] || !strchr(LETTERS HOLES, letter[1]);
        if (*seen && !last)
            continue;
        struct option_entry entry = find_entry(scanner->table, name);
        /* After a letter that is not listed, a hole is its value, as in -j$(nproc). */
        last |= strchr("=?", entry.kind[0]) || (entry.names.len == 0 && strchr(HOLES, letter[1]));
        *seen |= !last;
        add_named(scanner, name, entry, last && letter[1] ? letter + 1 : NULL);
        if (last)
            return;
    }
}

static void read_option(struct scanner *scanner, const char *text)
{
    size_t letters = strspn(text + 1, LETTERS);
    bool is_group = letters > 0 && scanner->table->style != STYLE_WORDS;
    if (!is_group) {
        read_long(scanner, text);
    } else if (scanner->table != &unknown || letters == 1) {
        read_group(scanner, text + 1);
    } else {
        /* It may be a group, one letter with its value, or a long name. */
        bool plain = !text[1 + letters + strspn(text + 1 + letters, DIGITS)];
        bool as_group = plain && (scanner->program || letters <= GROUP_MAX_LETTERS);
        if (scanner->program && !as_group)
            add_option(scanner, (struct span){text, 2}, false, text + 2);
        if (scanner->program || !as_group)
            read_long(scanner, text);
        if (as_group)
            read_group(scanner, text + 1);
    }
}

/* A pattern is read by the tables of the command that it is compared with. */
static void enter_subcommand(struct scanner *scanner, const char *name, bool optional)
{
    const struct option_table *table =
        scanner->program ? option_table_named(scanner->program, name) : scanner->out->subtable;
    if (optional && (!table || !scanner->program))
        return;
    scanner->table = scanner->out->subtable = table ? table : &unknown;
    memset(scanner->has_letter, 0, sizeof(scanner->has_letter));
}

static void read_operand(struct scanner *scanner, const struct word *word, bool optional)
{
    struct call_options *out = scanner->out;
    const char *text = word->text;
    if (optional) {
        out->options[out->option_count - 1].value = xstrdup(text);
        out->options[out->option_count - 1].next = out->operand_count + 1;
    }
    if (text[0] && strchr("+:", text[0]) && text[1]) {
        struct option_entry sign = find_entry(scanner->table, (struct span){text, 1});
        if (sign.kind[0] == '>')
            add_meaning(scanner, sign);
        text += sign.kind[0] == '>';
    }
    *APPEND(out->operands, out->operand_count) =
        (struct operand){xstrdup(text), word->repeats, optional};
    if (scanner->table->style == STYLE_SUBCOMMANDS)
        enter_subcommand(scanner, text, optional);
    else if (scanner->table->style == STYLE_FIRST && (scanner->program || strcmp(text, "*") != 0))
        scanner->ended |= !optional;
}

/* With no table, a word with a space before any "=" is more likely a message. */
static bool is_option(const struct scanner *scanner, const char *text)
{
    return !scanner->ended && text[0] == '-' && text[1] &&
           (scanner->table != &unknown || text[strcspn(text, " =")] != ' ');
}

static void scan(struct scanner *scanner)
{
    while (scanner->next < scanner->end) {
        const struct word *word = scanner->next++;
        bool optional = scanner->pending;
        scanner->pending = false;
        if (!is_option(scanner, word->text)) {
            read_operand(scanner, word, optional);
        } else if (strcmp(word->text, "--") == 0) {
            add_option(scanner, span_of("--"), true, NULL);
            scanner->ended = scanner->table->style != STYLE_SUBCOMMANDS;
        } else {
            read_option(scanner, word->text);
        }
    }
}

void options_read(const char *program, const struct word *words, size_t count,
                  struct call_options *out)
{
    bool any = false;
    for (size_t i = 0; i < count && !any; i++)
        any = words[i].text[0] && strchr("-+:", words[i].text[0]);
    if (!any)
        return;
    const struct option_table *table = option_table_named(program, NULL);
    out->table = table ? table : &unknown;
    scan(&(struct scanner){out, out->table, program, words, words + count, .ended = false});
}

void options_read_like(const struct call_options *command, const struct word *words, size_t count,
                       struct call_options *out)
{
    *out = (struct call_options){command->table, command->subtable, .options = NULL};
    scan(&(struct scanner){out, out->table, NULL, words, words + count, .ended = false});
}

void options_done(struct call_options *arguments)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        free(arguments->options[i].names);
        free(arguments->options[i].value);
    }
    for (size_t i = 0; i < arguments->operand_count; i++)
        free(arguments->operands[i].text);
    free(arguments->options);
    free(arguments->operands);
    *arguments = (struct call_options){0};
}
