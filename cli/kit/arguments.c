#include "cli/kit/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/suggestion.h"
#include "base/text.h"

const struct flag common_flags[] = {
    {"--token-file", FLAG_TEXT, "FILE", "the credential, in place of $WRIT_TOKEN"},
    {"--json", FLAG_SWITCH, NULL, "print JSON"},
    {"--help", FLAG_SWITCH, NULL, "print this help"},
    {0},
};

struct argument_parser {
    const struct verb_syntax *syntax;
    const struct strings *words;
    size_t next;
    bool flags_ended;
    struct arguments *out;
};

int arguments_refuse_token(const char *word, struct error *err)
{
    /* Each of a token's first two parts is a JSON object, which in base64 starts so. */
    const char *equals = strchr(word, '=');
    const char *start = equals && text_starts_with(equals + 1, "eyJ") ? equals + 1 : word;
    if (!text_starts_with(start, "eyJ") || !strstr(start, ".eyJ"))
        return 0;
    return error_set(err, ERR_USAGE,
                     "a token must not be an argument, where other users can read it\n"
                     "  pass a credential with --token-file FILE or in $WRIT_TOKEN;\n"
                     "  name a token by its id, which `writ token list` shows");
}

const struct flag *flag_find(const struct flag *table, struct span name)
{
    for (const struct flag *flag = table; flag && flag->name; flag++)
        if (span_equals(name, flag->name))
            return flag;
    return NULL;
}

static const struct flag *known_flag(const struct verb_syntax *syntax, struct span name)
{
    const struct flag *flag = flag_find(syntax->flags[0], name);
    flag = flag ? flag : flag_find(syntax->flags[1], name);
    return flag ? flag : flag_find(common_flags, name);
}

/* Sets the error, and gives the flag that may have been meant, or NULL. */
static const struct flag *refuse_flag(const struct verb_syntax *syntax, struct span name,
                                      struct error *err)
{
    const struct flag *tables[] = {syntax->flags[0], syntax->flags[1], common_flags};
    CLEANUP(string_free) char *typed = span_dup(name);
    struct suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const struct flag *flag = tables[i]; flag && flag->name; flag++)
            suggestion_consider(&suggestion, flag->name);
    suggestion_format(&suggestion, "flag", err);
    if (syntax->operands && strstr(syntax->operands, "[-- "))
        error_format(err, err->code, "%s\n  to pass it on, put \"--\" before it", err->message);
    return suggestion.nearest ? known_flag(syntax, span_of(suggestion.nearest)) : NULL;
}

static const struct argument *find_given(const struct arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (strcmp(arguments->given[i].flag->name, name) == 0)
            return &arguments->given[i];
    return NULL;
}

static int parse_value(struct argument *argument, struct error *err)
{
    const struct flag *flag = argument->flag;
    if (flag->kind == FLAG_SWITCH)
        return argument->text ? error_set(err, ERR_USAGE, "%s takes no value", flag->name) : 0;
    if (!argument->text || !argument->text[0])
        return error_set(err, ERR_USAGE, "%s needs a value: %s %s", flag->name, flag->name,
                         flag->placeholder);
    if (arguments_refuse_token(argument->text, err) < 0)
        return -1;
    if (flag->kind == FLAG_DURATION && duration_parse(argument->text, &argument->number, err) < 0)
        return error_wrap(err, "%s", flag->name);
    if (flag->kind == FLAG_NUMBER &&
        !text_to_number(span_of(argument->text), INT32_MAX, &argument->number))
        return error_set(err, ERR_USAGE, "%s takes a whole number from 0 to %d, not \"%s\"",
                         flag->name, INT32_MAX, argument->text);
    return 0;
}

static int parse_flag(struct argument_parser *parser, const char *word, struct error *err)
{
    struct span name = {word, strcspn(word, "=")};
    const struct flag *known = known_flag(parser->syntax, name);
    struct argument argument = {.flag = known ? known : refuse_flag(parser->syntax, name, err)};
    if (!argument.flag)
        return -1;

    /* A flag is never taken for the value of the one before it, as after an empty variable. */
    const char *following = parser->words->items[parser->next];
    if (word[name.len] == '=')
        argument.text = word + name.len + 1;
    else if (argument.flag->kind != FLAG_SWITCH && following && !text_starts_with(following, "--"))
        argument.text = parser->words->items[parser->next++];
    if (!known || parse_value(&argument, err) < 0)
        return -1;

    bool repeats = argument.flag->kind == FLAG_LIST || argument.flag->kind == FLAG_SWITCH;
    if (!repeats && find_given(parser->out, argument.flag->name))
        return error_set(err, ERR_USAGE, "%s was given twice", argument.flag->name);
    *APPEND(parser->out->given, parser->out->count) = argument;
    return 0;
}

static int parse_word(struct argument_parser *parser, bool after_fault, struct error *err)
{
    const char *word = parser->words->items[parser->next++];
    bool is_commands_own = parser->syntax->takes_command && parser->out->operands.count > 0;
    if (!is_commands_own && arguments_refuse_token(word, err) < 0)
        return -1;

    if (parser->flags_ended || word[0] != '-' || word[1] == '\0') {
        strings_add(&parser->out->operands, word);
        parser->out->passed_on += parser->flags_ended && !parser->syntax->takes_command;
        /* This may be an unknown flag's value. Without a sign of that, the rest is a command's. */
        bool flags_follow = after_fault && (strings_contain(parser->words, "--") ||
                                            strings_contain(parser->words, "-c"));
        parser->flags_ended |= parser->syntax->takes_command && !flags_follow;
        return 0;
    }
    if (strcmp(word, "--") != 0)
        return parse_flag(parser, strcmp(word, "-h") == 0 ? "--help" : word, err);
    parser->flags_ended = true;
    return 0;
}

static int count_operands(const struct verb_syntax *syntax, const struct strings *operands,
                          struct error *err)
{
    if (operands->count < syntax->min_operands)
        return error_set(err, ERR_USAGE, "expected %s", syntax->operands);
    if (operands->count > syntax->max_operands)
        return error_set(err, ERR_USAGE,
                         "unexpected \"%s\"; quote a value that holds spaces or wildcards",
                         operands->items[syntax->max_operands]);
    return 0;
}

int arguments_parse(const struct verb_syntax *syntax, const struct strings *words,
                    struct arguments *out, struct error *err)
{
    struct argument_parser parser = {.syntax = syntax, .words = words, .out = out};
    struct error later;
    bool failed = false;
    while (parser.next < words->count)
        failed |= parse_word(&parser, failed, failed ? &later : err) < 0;
    return failed ? -1 : count_operands(syntax, &out->operands, err);
}

bool arguments_have(const struct arguments *arguments, const char *name)
{
    return find_given(arguments, name) != NULL;
}

const char *arguments_text(const struct arguments *arguments, const char *name)
{
    const struct argument *argument = find_given(arguments, name);
    return argument ? argument->text : NULL;
}

int64_t arguments_number(const struct arguments *arguments, const char *name, int64_t fallback)
{
    const struct argument *argument = find_given(arguments, name);
    return argument ? argument->number : fallback;
}

void arguments_list(const struct arguments *arguments, const char *name, struct strings *out)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (strcmp(arguments->given[i].flag->name, name) == 0)
            strings_add(out, arguments->given[i].text);
}

void arguments_done(struct arguments *arguments)
{
    free(arguments->given);
    strings_done(&arguments->operands);
}
