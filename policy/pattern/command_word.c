#include "policy/pattern/command_word.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool word_is_literal(const struct word *word)
{
    return !strpbrk(word->text, HOLES);
}

bool word_is_number(const struct word *word)
{
    return word->numeric && word->name_len == 0;
}

bool word_is_single(const struct word *word)
{
    return !word->repeats && !strchr(word->text, HOLE_WORDS);
}

bool word_may_start(const struct word *word, const char *prefix)
{
    size_t known = strcspn(word->text, HOLES);
    if (strchr(word->text, HOLE_WORDS))
        return true;
    return text_starts_with(word->text, prefix) ||
           (word->text[known] && !word->numeric && strncmp(word->text, prefix, known) == 0);
}

bool word_may_be(const struct word *word, const char *text)
{
    const char *hole = strrchr(word->text, HOLE_TEXT);
    if (word_is_literal(word))
        return strcmp(word->text, text) == 0;
    return strchr(word->text, HOLE_WORDS) ||
           (word_may_start(word, text) && text_ends_with(text, hole + 1));
}

bool word_listed(const char *list, const char *text)
{
    size_t len = strlen(text);
    if (len == 0 || strchr(text, ' '))
        return false;
    for (const char *found = list; (found = strstr(found, text)); found++)
        if (found[-1] == ' ' && found[len] == ' ')
            return true;
    return false;
}

void word_done(struct word *word)
{
    free(word->text);
    free(word->source);
    free(word->variable);
    *word = (struct word){0};
}

void words_done(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        word_done(&words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
