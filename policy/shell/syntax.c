#include "policy/shell/syntax.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/reader.h"

bool syntax_parse(const char *line, struct syntax_tree *out)
{
    CLEANUP(reader_done) struct reader reader = {.next = line, .tree = out};
    out->line = span_of(line);
    /* bash marks quoted text with these, and does not always tell them from its own marks. */
    if (strpbrk(line, "\x01\x7f"))
        return reader_doubt(&reader, "a control character that bash reads differently");
    return read_subshell(&reader, &out->root, "");
}

static void node_done(struct node *node)
{
    for (size_t i = 0; i < node->child_count; i++) {
        node_done(node->children[i]);
        free(node->children[i]);
    }
    for (size_t i = 0; i < node->redirect_count; i++)
        word_done(&node->redirects[i].target);
    free(node->children);
    free(node->input);
    free(node->variable);
    strings_done(&node->values);
    free(node->redirects);
    words_done(&node->assignments);
    words_done(&node->words);
}

void syntax_tree_done(struct syntax_tree *tree)
{
    node_done(&tree->root);
    strings_done(&tree->numbers);
    free(tree->bodies);
    *tree = (struct syntax_tree){0};
}

struct word word_literal(const char *text)
{
    struct sketch sketch = {0};
    for (const char *byte = text; *byte; byte++)
        sketch_add(&sketch, *byte);
    struct buf source = {0};
    text_shell_quote(&source, text);
    return (struct word){
        .text = buf_take(&sketch.text), .source = buf_take(&source), .numeric = !sketch.has_text};
}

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
