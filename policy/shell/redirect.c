/* Redirects and here-documents. */
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/reader.h"

bool reader_at_redirect(const struct shell_reader *reader)
{
    const char *sign = reader->next + strspn(reader->next, DIGITS);
    return ((*sign == '<' || *sign == '>') && sign[1] != '(') ||
           text_starts_with(reader->next, "&>");
}

static bool read_delimiter(struct shell_reader *reader, struct syntax_node *owner, bool is_input)
{
    bool strips_tabs = reader_take(reader, "-");
    CLEANUP(word_done) struct word word = {0};
    reader_skip_blanks(reader);
    if (!read_word(reader, owner, &word))
        return false;
    if (!word_is_literal(&word) || !word.text[0] || strlen(word.text) > SYNTAX_MAX_MARKER_BYTES ||
        strpbrk(word.source, "$`\t\n"))
        return reader_doubt(reader, "this end marker of a here-document");
    *APPEND(reader->heredocs, reader->heredoc_count) = (struct heredoc){
        TAKE(word.text), !strpbrk(word.source, "'\"\\"), strips_tabs, is_input, owner};
    return true;
}

static bool read_descriptor(struct shell_reader *reader, struct syntax_node *owner, bool output)
{
    reader_skip_blanks(reader);
    const char *next = reader->next;
    if (!*next || !strchr(DIGITS "-", *next) || !strchr(WORD_ENDS, next[1])) {
        CLEANUP(word_done) struct word target = {0};
        return reader_doubt_mildly(reader, "a >& or <& that names no descriptor") &&
               read_word(reader, owner, &target);
    }
    reader->tree->diverts_output |= output && !strchr("12-", *next);
    reader->next++;
    return true;
}

static bool read_target(struct shell_reader *reader, struct syntax_node *owner, bool writes)
{
    CLEANUP(word_done) struct word target = {0};
    reader_skip_blanks(reader);
    if (!read_word(reader, owner, &target))
        return false;
    /* zsh has ">!" and the glob "<1-9>", and digits before a second redirect belong to that. */
    if (target.source[0] == '!' || (!target.source[strspn(target.source, DIGITS "-")] &&
                                    *reader->next && strchr("<>", *reader->next)))
        return reader_doubt(reader, "a redirect that shells read differently");
    *APPEND(owner->redirects, owner->redirect_count) = (struct redirect){writes, target};
    target = (struct word){0};
    return true;
}

/* dash ends the command at the "&", and would run any words that follow as another. */
static bool read_both_streams(struct shell_reader *reader, struct syntax_node *owner)
{
    if (!read_target(reader, owner, true))
        return false;
    for (reader_skip_blanks(reader); reader_at_redirect(reader); reader_skip_blanks(reader))
        if (*reader->next == '&' || !read_redirect(reader, owner))
            return reader_doubt(reader, "a second &>");
    return !reader_at_word(reader) || reader_doubt(reader, "words after &>");
}

bool read_redirect(struct shell_reader *reader, struct syntax_node *owner)
{
    if (reader_take(reader, "&>>") || reader_take(reader, "&>"))
        return read_both_streams(reader, owner);
    size_t digits = strspn(reader->next, DIGITS);
    if (digits > 1)
        reader_doubt_mildly(reader, "a descriptor above 9");
    /* Otherwise /dev/stdout could open for writing what was only allowed to be read. */
    bool to_output = digits == 1 && strchr("12", *reader->next);
    reader->next += digits;
    if (to_output && *reader->next == '<')
        return reader_doubt(reader, "input on an output stream");
    reader->tree->feeds_input |= *reader->next == '<';
    owner->input_count += *reader->next == '<';

    if (reader_take(reader, "<<<")) {
        CLEANUP(word_done) struct word text = {0};
        reader_skip_blanks(reader);
        return read_word(reader, owner, &text);
    }
    if (reader_take(reader, "<<"))
        return read_delimiter(reader, owner, digits == 0);
    if (reader_take(reader, "<&"))
        return read_descriptor(reader, owner, false);
    if (reader_take(reader, ">&"))
        return read_descriptor(reader, owner, digits == 0 || to_output);
    if (reader_take(reader, ">>") || reader_take(reader, ">|") || reader_take(reader, "<>"))
        return read_target(reader, owner, true);
    return read_target(reader, owner, *reader->next++ == '>');
}

/* bash and zsh join continued lines and strip tabs first, even inside a substitution's quotes. */
static bool is_rewritten(const struct heredoc *heredoc, const char *piece, size_t len)
{
    return *piece != '\\' && (memmem(piece, len, "\\\n", 2) ||
                              (heredoc->strips_tabs && memmem(piece, len, "\n\t", 2)));
}

static bool expand_body(const struct shell_reader *reader, const struct heredoc *heredoc,
                        const char *text)
{
    CLEANUP(reader_done) struct shell_reader inner = reader_inside(reader, text);
    CLEANUP(sketch_done) struct sketch sketch = {.owner = heredoc->owner, .quoted = true};
    inner.outer_heredoc_waits = false;
    while (*inner.next) {
        const char *piece = inner.next;
        if (!reader_take(&inner, "\"") && !read_piece(&inner, &sketch))
            return false;
        if (is_rewritten(heredoc, piece, (size_t)(inner.next - piece)))
            return reader_doubt(&inner, "a continued or indented line in a here-document's $(...)");
    }
    return true;
}

/* bash joins continued lines before it looks for the marker, and lets "EOF)" end a body. */
static bool ends_in_some_shell(const struct shell_reader *reader, struct span marker,
                               struct span line, bool continued)
{
    if (continued && line.len <= marker.len &&
        memcmp(marker.data + marker.len - line.len, line.data, line.len) == 0)
        return true;
    return reader->in_substitution && span_starts_with(line, marker.data) &&
           memchr(line.data, ')', line.len);
}

static bool take_body(struct shell_reader *reader, const struct heredoc *heredoc, struct span body)
{
    /* A reader of backquotes or of another body has a copy of its text. */
    struct syntax_tree *tree = reader->tree;
    if ((uintptr_t)body.data - (uintptr_t)tree->line.data <= tree->line.len)
        *APPEND(tree->bodies, tree->body_count) = body;
    CLEANUP(string_free) char *text = span_dup(body);
    if (heredoc->expands && strpbrk(text, "$`\\"))
        return expand_body(reader, heredoc, text);
    if (heredoc->is_input && !heredoc->owner->input)
        heredoc->owner->input = TAKE(text);
    return true;
}

static bool read_body(struct shell_reader *reader, const struct heredoc *heredoc)
{
    struct span marker = span_of(heredoc->delimiter);
    const char *start = reader->next;
    for (bool continued = false; *reader->next;) {
        struct span body = {start, (size_t)(reader->next - start)};
        reader->next += heredoc->strips_tabs ? strspn(reader->next, "\t") : 0;
        struct span line = {reader->next, strcspn(reader->next, "\n")};
        reader->next += line.len + (line.data[line.len] == '\n');
        if (ends_in_some_shell(reader, marker, line, continued))
            return reader_doubt(reader, "a here-document that shells end at different lines");
        if (line.len == marker.len && memcmp(line.data, marker.data, line.len) == 0)
            return take_body(reader, heredoc, body);
        continued = heredoc->expands && line.len > 0 && line.data[line.len - 1] == '\\';
    }
    return reader_doubt_mildly(reader, "a here-document with no end") &&
           take_body(reader, heredoc, span_of(start));
}

bool read_heredoc_bodies(struct shell_reader *reader)
{
    if (reader->outer_heredoc_waits)
        return reader_doubt(reader, "a here-document that shells start at different lines");
    for (size_t i = 0; i < reader->heredoc_count; i++)
        if (!read_body(reader, &reader->heredocs[i]))
            return false;
    reader_done(reader);
    return true;
}
