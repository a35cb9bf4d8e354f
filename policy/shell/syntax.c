#include "policy/shell/syntax.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/reader.h"

bool syntax_parse(const char *line, struct syntax_tree *out)
{
    CLEANUP(reader_done) struct shell_reader reader = {.next = line, .tree = out};
    out->line = span_of(line);
    /* bash marks quoted text with these, and does not always tell them from its own marks. */
    if (strpbrk(line, "\x01\x7f"))
        return reader_doubt(&reader, "a control character that bash reads differently");
    return read_subshell(&reader, &out->root, "");
}

static void node_done(struct syntax_node *node)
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
