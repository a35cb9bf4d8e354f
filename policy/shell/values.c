/*
 * The values that a line gives its own variables, and what its commands are with those filled in.
 * That adds to what asks and denies see. No allow rests on it.
 */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "policy/shell/walk.h"

#define MAX_VALUES 64

void value_note(struct shell_walk *walk, const char *name, const char *value)
{
    if ((walk->in_loop || walk->defers) && strings_contain(&walk->run_variables, name))
        walk_doubt(walk, UNNAMED_PROGRAM);
    if (walk->values.count <= MAX_VALUES)
        strings_adopt(&walk->values, xconcat(name, "=", value));
}

/* The next value of the word's variable from *index on, or NULL. */
static char *next_value(const struct shell_walk *walk, const struct word *word, size_t *index)
{
    while (word->variable && *index < walk->values.count) {
        char *entry = walk->values.items[(*index)++];
        if (text_starts_with(entry, word->variable) && entry[strlen(word->variable)] == '=')
            return entry + strlen(word->variable) + 1;
    }
    return NULL;
}

bool values_of(struct shell_walk *walk, const struct word *word, struct strings *out)
{
    if (walk->values.count > MAX_VALUES)
        return false;
    size_t index = 0;
    for (const char *value; (value = next_value(walk, word, &index));)
        if (walk_spend(walk, strlen(value)))
            strings_add(out, value);
    if (out->count > 0 && !strings_contain(&walk->run_variables, word->variable))
        strings_add(&walk->run_variables, word->variable);
    return out->count > 0;
}

/* Borrowed words, and the texts of those that were filled in. */
struct filling {
    struct word *words;
    size_t count;
    struct strings texts;
};

static void filling_done(struct filling *filling)
{
    free(filling->words);
    strings_done(&filling->texts);
}

static void add_value(struct filling *filling, const struct word *variable, const char *value)
{
    bool splits = !word_is_single(variable);
    struct span rest = span_of(value);
    for (struct span piece; span_next(&rest, splits ? ' ' : '\0', &piece);) {
        if (piece.len == 0)
            continue;
        char *text = span_dup(piece);
        strings_adopt(&filling->texts, text);
        for (char *hole = text; (hole = strpbrk(hole, HOLES)); hole++)
            *hole = splits ? HOLE_WORDS : HOLE_TEXT;
        *APPEND(filling->words, filling->count) =
            (struct word){.text = text, .source = variable->source};
    }
}

static void start_with_value(const struct invocation *call, const char *value)
{
    CLEANUP(filling_done) struct filling filling = {0};
    add_value(&filling, &call->rest.words[0], value);
    for (size_t i = 1; i < call->rest.count; i++)
        *APPEND(filling.words, filling.count) = call->rest.words[i];
    invocation_start(call, (struct phrase){filling.words, filling.count}, true);
}

/* It may be any one program, also a wrapper or a shell. */
static void view_any_program(const struct invocation *call, const char *name)
{
    /* A hole that stands alone would count as several words. */
    char any_name[] = {HOLE_TEXT, HOLE_TEXT, '\0'};
    struct word *words = xcalloc(call->rest.count, sizeof(*words));
    memcpy(words, call->rest.words, call->rest.count * sizeof(*words));
    words[0].text = name[1] ? words[0].text + (name - words[0].text) : any_name;
    invocation_respell(call, (struct phrase){words, call->rest.count}, false);
    free(words);
    struct buf *text = &call->walk->text;
    for (size_t i = 1; i < call->rest.count; i++)
        buf_printf(text, "%s ", phrase_text(call->rest, i));
    for (size_t i = 1; i < call->rest.count; i++)
        buf_printf(text, "\n%s\n", phrase_text(call->rest, i));
}

static bool is_assigned(const struct shell_walk *walk, char *name)
{
    size_t index = 0;
    return walk->values.count > MAX_VALUES ||
           next_value(walk, &(struct word){.variable = name}, &index);
}

/* The program that "$(which NAME)", "${ANY:-NAME}" or a variable such as $CC stands for, or NULL.
 */
static char *usual_program(const struct shell_walk *walk, const struct word *word)
{
    static const char tools[] = " AR CARGO CC CPP CXX GO JAVA LD MAKE NODE NPM PIP PYTHON PYTHON3 ";
    if (word->variable)
        return word_listed(tools, word->variable) && !is_assigned(walk, word->variable)
                   ? xstrdup(word->variable)
                   : NULL;
    const char *source = word->source + (word->source[0] == '"');
    const char *name = NULL;
    if (text_starts_with(source, "$(which ") || text_starts_with(source, "$(command -v ")) {
        name = source + strlen(source[2] == 'w' ? "$(which " : "$(command -v ");
    } else if (text_starts_with(source, "${")) {
        name = source + strlen("${");
        CLEANUP(string_free) char *variable = xstrndup(name, strspn(name, NAME_ALNUM "_"));
        name += strlen(variable);
        if (!text_starts_with(name, ":-") || strchr("0123456789", variable[0]) ||
            is_assigned(walk, variable))
            return NULL;
        name += strlen(":-");
    } else {
        return NULL;
    }
    size_t len = strspn(name, NAME_ALNUM "_.+/-");
    return len > 0 && word_listed(" ) )\" } }\" ", name + len) ? xstrndup(name, len) : NULL;
}

void values_find_program(const struct invocation *call)
{
    const struct word *program = &call->rest.words[0];
    const char *name = path_name(program->text);
    CLEANUP(strings_done) struct strings values = {0};
    walk_doubt_mildly(call->walk, UNNAMED_PROGRAM);
    CLEANUP(string_free) char *usual = usual_program(call->walk, program);
    if (usual || (!strpbrk(name, HOLES) && name != program->text)) {
        start_with_value(call, usual ? usual : name);
    } else if (values_of(call->walk, program, &values)) {
        for (size_t i = 0; i < values.count && walk_spend(call->walk, 0); i++)
            start_with_value(call, values.items[i]);
    } else if (strpbrk(program->source, HOLES)) {
        walk_doubt(call->walk, BUILT_SCRIPT);
    } else if (!word_is_single(program) || word_is_literal(program)) {
        walk_doubt(call->walk, UNNAMED_PROGRAM);
    } else {
        view_any_program(call, name);
    }
}

/* Adds the values of the word that are options. False if there is none. */
static bool fill_word(struct shell_walk *walk, const struct word *word, struct filling *filling)
{
    bool filled = false;
    size_t index = 0;
    for (const char *value; (value = next_value(walk, word, &index));) {
        if ((value[0] == '-' || value[0] == '+') && walk_spend(walk, strlen(value))) {
            add_value(filling, word, value);
            filled = true;
        }
    }
    return filled;
}

void values_fill_options(const struct invocation *call)
{
    if (call->walk->values.count == 0)
        return;
    CLEANUP(filling_done) struct filling filling = {0};
    bool any = false;
    for (size_t i = 0; i < call->rest.count; i++) {
        if (fill_word(call->walk, &call->rest.words[i], &filling))
            any = true;
        else
            *APPEND(filling.words, filling.count) = call->rest.words[i];
    }
    if (any)
        invocation_start(call, (struct phrase){filling.words, filling.count}, true);
}
