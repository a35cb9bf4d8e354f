/* One simple command: finds its real program, and the spellings that rules are matched against. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "policy/pattern/option_tables.h"
#include "policy/shell/safe.h"
#include "policy/shell/walk.h"

#define MAX_DEPTH 12
#define MAX_WRAPPERS 12

struct phrase phrase_from(struct phrase phrase, size_t first)
{
    first = first < phrase.count ? first : phrase.count;
    return (struct phrase){phrase.words + first, phrase.count - first};
}

const char *phrase_text(struct phrase phrase, size_t index)
{
    return index < phrase.count ? phrase.words[index].text : "";
}

char *phrase_show(struct phrase phrase)
{
    struct buf shown = {0};
    for (size_t i = 0; i < phrase.count; i++) {
        buf_add(&shown, " ", i > 0);
        buf_add_text(&shown, phrase.words[i].source);
    }
    for (char *hole = shown.data; hole && (hole = strpbrk(hole, HOLES));)
        *hole = '*';
    return buf_take(&shown);
}

/* Charges for one pass over the words. */
static bool afford(struct shell_walk *walk, struct phrase phrase)
{
    size_t bytes = 0;
    for (size_t i = 0; i < phrase.count; i++)
        bytes += strlen(phrase.words[i].source) + 1;
    return walk_spend(walk, bytes);
}

static struct command *command_of(const struct invocation *call)
{
    return &call->walk->line->commands[call->index].command;
}

static size_t add_command(struct shell_walk *walk, struct phrase phrase)
{
    struct line_command *added = APPEND(walk->line->commands, walk->line->command_count);
    added->shown = phrase_show(phrase);
    added->implied = true;
    return walk->line->command_count - 1;
}

/* One that only asks and denies can match. */
static void add_view(struct shell_walk *walk, struct phrase phrase)
{
    size_t index = add_command(walk, phrase);
    struct command *command = &walk->line->commands[index].command;
    command_set_words(command, phrase.words, phrase.count, 1);
    command_set_options(command, phrase.words, phrase.count, 0);
}

void invocation_respell(const struct invocation *call, struct phrase words, bool allows)
{
    if (!afford(call->walk, words))
        return;
    add_view(call->walk, words);
    if (allows && call->plain) {
        command_add_spelling(command_of(call), words.words, words.count);
        command_of(call)->barred = safe_barred_pattern(words.words, words.count);
    }
}

/* A deny may name a path in the home either way. */
static void spell_out_home(const struct invocation *call)
{
    CLEANUP(strings_done) struct strings paths = {0};
    struct word *words = xcalloc(call->rest.count, sizeof(*words));
    for (size_t i = 0; i < call->rest.count; i++) {
        words[i] = call->rest.words[i];
        if (!words[i].from_home || !walk_spend(call->walk, strlen(call->walk->home)))
            continue;
        strings_adopt(&paths, xasprintf("%s%s", call->walk->home, words[i].text + 1));
        words[i].text = paths.items[paths.count - 1];
    }
    if (paths.count > 0)
        invocation_respell(call, (struct phrase){words, call->rest.count}, false);
    free(words);
}

void invocation_start(const struct invocation *call, struct phrase words, bool implied)
{
    CLEANUP(strings_done) struct strings anywhere = {0};
    strings_add(&anywhere, ANY_DIRECTORY);
    if (words.count > 0)
        invocation_examine((struct invocation){.walk = call->walk,
                                               .whole = words,
                                               .here = &anywhere,
                                               .guessed = implied || call->guessed},
                           0);
}

/* After "name[", bash reads on to the "]", past blanks and "#", and evaluates what is between. */
static bool names_a_program(const struct word *word)
{
    const char *bracket = strchr(word->source, '[');
    bool is_element = bracket && bracket > word->source &&
                      bracket == word->source + strspn(word->source, NAME_ALNUM "_");
    return word_is_single(word) && !strpbrk(path_name(word->text), HOLES) && !is_element;
}

static bool is_worth_a_look(const char *name)
{
    return (launcher_is_known(name) && !word_listed(" . source ", name)) || wrapper_named(name) ||
           option_table_named(name, NULL);
}

/* Whether it is likelier to be a program than an option's value, a number or a directory. */
static bool looks_like_program(const struct word *word)
{
    bool after_option = word[-1].text[0] == '-' && !strchr(word[-1].text, '=');
    return names_a_program(word) && word->name_len == 0 &&
           (text_starts_with(word->text, "./") ||
            (!after_option && !strchr("-/0123456789", word->text[0])));
}

/* The wrapper's options are not known, so any word may be the program. */
static void guess_programs(const struct invocation *call)
{
    bool expanded = false;
    bool named = false;
    for (size_t i = 1; i < call->rest.count && walk_spend(call->walk, 0); i++) {
        const struct word *word = &call->rest.words[i];
        named |= looks_like_program(word);
        if (!names_a_program(word))
            expanded = true;
        else if (word->name_len > 0)
            variable_assign(call, word, true);
        else if (!call->guessed && is_worth_a_look(path_name(word->text)))
            invocation_start(call, phrase_from(call->rest, i), true);
    }
    if (expanded)
        walk_note_doubt(call->walk, named ? REACH_MENTIONS : REACH_ANYTHING, WRAPPED_EXPANSION);
}

/* Leaves call->rest at the real program, or empty. False if any later word may be the program. */
static bool find_program(struct invocation *call)
{
    for (size_t wrappers = 0; call->rest.count > 0; wrappers++) {
        const struct word *program = &call->rest.words[0];
        if (call->plain && call->rest.words != call->whole.words)
            command_add_spelling(command_of(call), call->rest.words, call->rest.count);
        call->name = path_name(program->text);
        if (wrappers > MAX_WRAPPERS || !afford(call->walk, call->rest)) {
            walk_doubt(call->walk, "nesting this deep");
            return true;
        }
        if (!names_a_program(program))
            return true;
        struct span directory = {program->text, (size_t)(call->name - program->text)};
        call->plain &= directory.len == 0 || span_equals(directory, "/bin/") ||
                       span_equals(directory, "/usr/bin/");
        const struct wrapper *wrapper = wrapper_named(call->name);
        if (!wrapper || wrapper_only_looks(call->rest))
            return true;
        if (!wrapper_skip(wrapper, call))
            return false;
    }
    return true;
}

static void examine_program(struct invocation *call)
{
    command_of(call)->barred = safe_barred_pattern(call->rest.words, call->rest.count);
    command_set_options(command_of(call), call->whole.words, call->whole.count,
                        call->whole.count - call->rest.count);
    if (call->walk->home)
        spell_out_home(call);
    values_fill_options(call);
    if (launcher_is_known(call->name))
        launcher_examine(call);
    else if (call->name == call->rest.words[0].text)
        builtin_examine(call);
}

void invocation_examine(struct invocation call, size_t assignment_count)
{
    struct shell_walk *walk = call.walk;
    if (walk->depth >= MAX_DEPTH || !afford(walk, call.whole)) {
        walk_doubt(walk, "nesting this deep");
        return;
    }
    walk->depth++;
    call.index = add_command(walk, call.whole);
    walk->last_written = call.index;
    command_add_spelling(command_of(&call), call.whole.words, call.whole.count);
    call.rest = phrase_from(call.whole, assignment_count);
    call.plain = true;
    for (size_t i = 0; i < assignment_count; i++)
        call.plain &= variable_assign(&call, &call.whole.words[i], call.rest.count > 0);
    call.implied = call.rest.count == 0;

    bool certain = find_program(&call);
    size_t program = (size_t)(call.rest.words - call.whole.words);
    bool unnamed = call.rest.count > 0 && !names_a_program(call.rest.words);
    command_set_words(command_of(&call), call.whole.words, call.whole.count,
                      certain ? program + !unnamed : call.whole.count);
    if (!certain)
        guess_programs(&call);
    else if (unnamed)
        values_find_program(&call);
    else if (call.rest.count > 0)
        examine_program(&call);
    walk->line->commands[call.index].implied = call.guessed || (call.implied && call.plain);
    walk->depth--;
}
