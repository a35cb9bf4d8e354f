#include "policy/pattern/readings.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/pattern/alternatives.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/host.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/secret_route.h"
#include "policy/pattern/unicode.h"

struct pattern_reader {
    enum syntax syntax;
    const enum action *action; /* or NULL */
    size_t *budget;            /* of texts to try, valid and new or not */
    struct strings found;
};

static void reader_done(struct pattern_reader *reader)
{
    strings_done(&reader->found);
}

static int add_normal(struct pattern_reader *reader, const char *text, struct error *err)
{
    CLEANUP(string_free) char *normal = NULL;
    if ((reader->action ? pattern_normalize(*reader->action, text, &normal, err)
                        : pattern_normalize_syntax(reader->syntax, text, &normal, err)) < 0)
        return -1;
    CLEANUP(secret_route_done) struct secret_route route = {0};
    if (reader->syntax == SYNTAX_ROUTE && secret_route_read_pattern(normal, &route, err) < 0)
        return -1;
    if (!strings_contain(&reader->found, normal))
        strings_adopt(&reader->found, TAKE(normal));
    return 0;
}

/* Fails if the text is no pattern as it stands. Another form can only be too long. */
static int add_forms(struct pattern_reader *reader, const char *text, struct error *err)
{
    CLEANUP(strings_done) struct strings spellings = {0};
    unicode_add_spellings(text, &spellings);
    *reader->budget -= spellings.count < *reader->budget ? spellings.count : *reader->budget;
    for (size_t i = 0; i < spellings.count; i++)
        if (add_normal(reader, spellings.items[i], err) < 0)
            return -1;
    return 0;
}

/* A reading that is no valid pattern names nothing that can exist, but one must be left. */
static int add_classes(struct pattern_reader *reader, const char *text, struct error *err)
{
    CLEANUP(strings_done) struct strings choices = {0};
    if (alternatives_of_classes(text, &choices, err) < 0)
        return -1;
    bool any = false;
    for (size_t i = 0; i<choices.count && * reader->budget> 0; i++) {
        struct error invalid;
        any |= add_forms(reader, choices.items[i], i == 0 ? err : &invalid) == 0;
    }
    return any || *reader->budget == 0 ? 0 : -1;
}

static int add_braces(struct pattern_reader *reader, const char *text, struct error *err)
{
    CLEANUP(strings_done) struct strings choices = {0};
    if (alternatives_of_braces(text, &choices, err) < 0)
        return -1;
    for (size_t i = 0; i<choices.count && * reader->budget> 0; i++)
        if (add_classes(reader, choices.items[i], err) < 0)
            return choices.count > 1 ? error_wrap(err, "read as \"%.200s\"", choices.items[i]) : -1;
    return 0;
}

bool readings_may_differ(const char *text)
{
    return strpbrk(text, "{[") || !unicode_is_ascii(text);
}

static int read_all(struct pattern_reader *reader, const char *text, struct error *err)
{
    if (!readings_may_differ(text) || strlen(text) > GLOB_MAX_BYTES)
        return add_normal(reader, text, err);
    struct error invalid;
    add_forms(reader, text, &invalid); /* no host or variable has braces in its name */

    /* In a class, an accent is one member with its letter only once they are composed. */
    CLEANUP(string_free) char *composed = unicode_compose(text);
    if (add_braces(reader, text, err) < 0 ||
        (strcmp(composed, text) != 0 && add_braces(reader, composed, err) < 0))
        return -1;
    if (*reader->budget == 0)
        return error_set(err, ERR_TOO_LARGE, "its readings pass the limit of %d; use a wildcard",
                         READINGS_MAX);
    return 0;
}

int readings_add_syntax(enum syntax syntax, const char *text, struct strings *out,
                        struct error *err)
{
    size_t budget = READINGS_MAX;
    CLEANUP(reader_done) struct pattern_reader reader = {.syntax = syntax, .budget = &budget};
    if (read_all(&reader, text, err) < 0)
        return -1;
    strings_add_all(out, &reader.found);
    return 0;
}

int readings_add(enum action action, const char *application, enum effect effect, const char *text,
                 struct strings *out, struct error *err)
{
    size_t budget = READINGS_MAX;
    return readings_add_within(&budget, action, application, effect, text, out, err);
}

int readings_add_within(size_t *budget, enum action action, const char *application,
                        enum effect effect, const char *text, struct strings *out,
                        struct error *err)
{
    CLEANUP(reader_done) struct pattern_reader reader = {action_syntax(action), .action = &action};
    reader.budget = budget;
    if (readings_check_prefix(action, application, text, err) < 0 ||
        (effect == EFFECT_ALLOW ? add_normal : read_all)(&reader, text, err) < 0)
        return -1;
    strings_add_all(out, &reader.found);
    return 0;
}

/* An actor or an application's resource may well start with "team:", and a host be named "net". */
static bool is_misplaced(enum action action, const char *application, const char *word,
                         const char *rest)
{
    struct error other;
    enum action named;
    enum syntax syntax = action_syntax(action);
    if (syntax == SYNTAX_PATH || syntax == SYNTAX_COMMAND)
        return action_parse(word, &named, &other) == 0 && named != ACTION_APPLICATION;
    return strcmp(word, action_name(action, application)) == 0 &&
           (syntax != SYNTAX_HOST || host_check_port(span_of(rest), &other) < 0);
}

int readings_check_prefix(enum action action, const char *application, const char *text,
                          struct error *err)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        return 0;
    CLEANUP(string_free)
    char *word = span_dup(span_trim((struct span){text, (size_t)(colon - text)}));
    if (!is_misplaced(action, application, word, colon + 1))
        return 0;
    const char *rest = colon + 1 + strspn(colon + 1, " ");
    return error_set(err, ERR_USAGE,
                     "a resource does not start with its action; write \"action\": \"%s\", "
                     "\"resource\": \"%.200s\" in a rule, or %s:%.200s as a right%s",
                     word, rest, word, rest,
                     action_syntax(action) == SYNTAX_PATH ? " (put ./ before a file of that name)"
                                                          : "");
}

char *readings_warn_literal(const char *action, const char *text)
{
    if (!strpbrk(text, "{[") || strlen(text) > GLOB_MAX_BYTES || !alternatives_occur(text))
        return NULL;
    return xasprintf("allow %s:%.200s matches only a name that has those very braces or brackets; "
                     "give each alternative an allow of its own, or write \\{ and \\[ if that is "
                     "the name",
                     action, text);
}
