#include "policy/shell/reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

bool reader_doubt(struct shell_reader *reader, const char *doubt)
{
    if (!reader->tree->doubt)
        reader->tree->doubt = doubt;
    return false;
}

bool reader_doubt_mildly(struct shell_reader *reader, const char *doubt)
{
    if (!reader->tree->mild_doubt)
        reader->tree->mild_doubt = doubt;
    return true;
}

bool reader_take(struct shell_reader *reader, const char *text)
{
    if (!text_starts_with(reader->next, text))
        return false;
    reader->next += strlen(text);
    return true;
}

void reader_skip_blanks(struct shell_reader *reader)
{
    /* With no blank beside it, a continued line could join two halves of an operator. */
    for (bool after_blank = false;; after_blank = true) {
        const char *next = reader->next;
        if (*next == ' ' || *next == '\t')
            reader->next++;
        else if (next[0] == '\\' && next[1] == '\n' && (after_blank || strchr(" \t", next[2])))
            reader->next += 2;
        else
            break;
    }
    if (*reader->next == '#')
        reader->next += strcspn(reader->next, "\n");
}

bool reader_at_word(const struct shell_reader *reader)
{
    const char *next = reader->next;
    return !strchr(WORD_ENDS, *next) || ((*next == '<' || *next == '>') && next[1] == '(');
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

size_t reader_name_length(const char *text)
{
    /* strspn would first build a table, which takes longer than most names. */
    size_t len = 0;
    while (isalpha((unsigned char)text[len]) || text[len] == '_' ||
           (len > 0 && is_digit(text[len])))
        len++;
    return len;
}

bool reader_descend(struct shell_reader *reader)
{
    if (reader->depth >= SYNTAX_MAX_DEPTH)
        return reader_doubt(reader, "nesting this deep");
    if (reader->tree->node_count > SYNTAX_MAX_NODES)
        return reader_doubt(reader, "this many commands");
    reader->depth++;
    return true;
}

struct shell_reader reader_inside(const struct shell_reader *outer, const char *text)
{
    return (struct shell_reader){
        .next = text,
        .tree = outer->tree,
        .depth = outer->depth,
        .in_substitution = true,
        .outer_heredoc_waits = outer->outer_heredoc_waits || outer->heredoc_count > 0,
    };
}

void reader_done(struct shell_reader *reader)
{
    for (size_t i = 0; i < reader->heredoc_count; i++)
        free(reader->heredocs[i].delimiter);
    free(TAKE(reader->heredocs));
    reader->heredoc_count = 0;
}

struct syntax_node *reader_add_node(struct shell_reader *reader, struct syntax_node *parent,
                                    enum syntax_node_kind kind)
{
    struct syntax_node *node = xcalloc(1, sizeof(*node));
    node->kind = kind;
    parent->children = xgrow(parent->children, parent->child_count, sizeof(struct syntax_node *));
    parent->children[parent->child_count++] = node;
    reader->tree->node_count++;
    return node;
}

void sketch_add(struct sketch *sketch, char byte)
{
    sketch->has_text |= byte && !is_digit(byte);
    if (byte >= FIRST_MARK && byte < ' ')
        byte = HOLE_TEXT;
    buf_add_char(&sketch->text, byte);
}

void sketch_done(struct sketch *sketch)
{
    buf_done(&sketch->text);
}
