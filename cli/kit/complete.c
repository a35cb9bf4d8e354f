#include "cli/kit/complete.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/help.h"
#include "cli/kit/output.h"

/* How far the finished words of a command line have got. */
struct typed_line {
    const struct verb_section *sections;
    struct buf name;
    const struct verb *verb;  /* once the name is whole */
    const struct flag *wants; /* the flag whose value comes next */
    bool flags_ended;
};

static void line_done(struct typed_line *line)
{
    buf_done(&line->name);
}

#define FLAG_TABLES 3

static const struct flag *flag_table(const struct typed_line *line, size_t index)
{
    return index == FLAG_TABLES - 1 ? common_flags
           : line->verb             ? line->verb->syntax.flags[index]
                                    : NULL;
}

static const struct flag *find_flag(const struct typed_line *line, struct span name)
{
    const struct flag *flag = NULL;
    for (size_t i = 0; i < FLAG_TABLES && !flag; i++)
        flag = flag_find(flag_table(line, i), name);
    return flag;
}

static void take_word(struct typed_line *line, const char *word)
{
    if (line->wants || line->flags_ended) {
        line->wants = NULL;
    } else if (word[0] == '-') {
        const struct flag *flag = find_flag(line, span_of(word));
        line->wants = flag && flag->kind != FLAG_SWITCH ? flag : NULL;
        line->flags_ended = strcmp(word, "--") == 0;
    } else if (line->verb) {
        line->flags_ended = line->verb->syntax.takes_command;
    } else if (strcmp(word, "help") != 0) {
        buf_printf(&line->name, "%s%s", line->name.len ? " " : "", word);
        line->verb = verb_named(line->sections, buf_text(&line->name));
    }
}

static void offer_flags(const struct typed_line *line, const char *begun, json_t *words)
{
    for (size_t i = 0; i < FLAG_TABLES; i++)
        for (const struct flag *flag = flag_table(line, i); flag && flag->name; flag++)
            if (text_starts_with(flag->name, begun) && !json_object_get(words, flag->name))
                json_put(words, flag->name, json_string(flag->help));
}

static void offer_verbs(const struct typed_line *line, const char *begun, json_t *words)
{
    const struct verb *verb = NULL;
    for (size_t i = 0; (verb = verb_at(line->sections, i)); i++) {
        if (!help_group_has(buf_text(&line->name), verb))
            continue;
        const char *rest = verb->name + (line->name.len ? line->name.len + 1 : 0);
        size_t len = strcspn(rest, " ");
        CLEANUP(string_free) char *word = xstrndup(rest, len);
        if (!text_starts_with(word, begun))
            continue;
        const char *earlier = json_peek_text(words, word);
        CLEANUP(string_free)
        char *about = rest[len] ? xasprintf("%s%s%s", earlier, earlier[0] ? "," : "", rest + len)
                                : xstrdup(verb->summary);
        json_put(words, word, json_string(about + (about[0] == ' ')));
    }
}

static bool names_files(const char *placeholder)
{
    static const char *const signs[] = {"FILE", "DIR", "PATH", "PROGRAM", "COMMAND", ".json"};
    for (size_t i = 0; placeholder && i < COUNT(signs); i++)
        if (strstr(placeholder, signs[i]))
            return true;
    return false;
}

/* Gives true if the shell should offer files. */
static bool offer(const struct typed_line *line, const char *begun, json_t *words)
{
    if (line->wants)
        return names_files(line->wants->placeholder);
    if (begun[0] == '-' && !line->flags_ended) {
        const char *equals = strchr(begun, '=');
        const struct flag *flag =
            equals ? find_flag(line, (struct span){begun, (size_t)(equals - begun)}) : NULL;
        offer_flags(line, begun, words);
        return flag && names_files(flag->placeholder);
    }
    if (!line->verb)
        offer_verbs(line, begun, words);
    return line->verb && names_files(line->verb->syntax.operands);
}

void complete_print(const struct verb_section *sections, const struct arguments *arguments)
{
    const struct strings *typed = &arguments->operands;
    CLEANUP(line_done) struct typed_line line = {.sections = sections};
    for (size_t i = 0; i + 1 < typed->count; i++)
        take_word(&line, typed->items[i]);
    CLEANUP(json_free) json_t *words = json_object();
    bool files = offer(&line, typed->count ? typed->items[typed->count - 1] : "", words);

    CLEANUP(json_free) json_t *document = json_pack("{s:O, s:b}", "words", words, "files", files);
    if (output_json(arguments, document))
        return;
    if (files)
        puts(":files");
    const char *word = NULL;
    json_t *about = NULL;
    json_object_foreach (words, word, about)
        printf("%s\t%s\n", word, json_string_value(about));
}
