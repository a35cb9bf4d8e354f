/* Words: quotes, escapes, globs, braces and tildes. */
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/reader.h"

static bool read_escape(struct shell_reader *reader, struct sketch *sketch)
{
    char escaped = reader->next[1];
    if (!escaped)
        return reader_doubt(reader, "a line that is continued inside a word");
    if (escaped == '\n' && !sketch->quoted)
        reader_doubt_mildly(reader, "a line that is continued inside a word");
    if (sketch->quoted && !strchr("$`\"\\\n", escaped))
        sketch_add(sketch, '\\');
    if (escaped != '\n')
        sketch_add(sketch, escaped);
    reader->next += 2;
    return true;
}

static bool read_single_quotes(struct shell_reader *reader, struct sketch *sketch)
{
    for (; !reader_take(reader, "'"); reader->next++) {
        if (!*reader->next)
            return reader_doubt(reader, "a quote that is not closed");
        sketch_add(sketch, *reader->next);
    }
    return true;
}

static bool read_double_quotes(struct shell_reader *reader, struct sketch *sketch)
{
    bool was_quoted = sketch->quoted;
    sketch->quoted = true;
    while (!reader_take(reader, "\"")) {
        if (!*reader->next)
            return reader_doubt(reader, "a quote that is not closed");
        if (!read_piece(reader, sketch))
            return false;
    }
    sketch->quoted = was_quoted;
    return true;
}

bool read_piece(struct shell_reader *reader, struct sketch *sketch)
{
    if (*reader->next == '\\')
        return read_escape(reader, sketch);
    if (*reader->next == '$' || *reader->next == '`')
        return read_expansion(reader, sketch);
    if (reader_take(reader, "\""))
        return read_double_quotes(reader, sketch);
    if (!sketch->quoted && reader_take(reader, "'"))
        return read_single_quotes(reader, sketch);
    sketch_add(sketch, *reader->next++);
    return true;
}

/* The stretch of a word's text that globs and braces may replace. */
struct wildcards {
    size_t start;
    size_t end;
    size_t bracket; /* where the first of each was opened */
    size_t brace;
    bool brace_lists;
};

static void widen(struct wildcards *wild, size_t start, size_t end)
{
    wild->start = start < wild->start ? start : wild->start;
    wild->end = end;
}

static void note_wildcard(struct wildcards *wild, const char *next, size_t offset)
{
    if (*next == '*' || *next == '?')
        widen(wild, offset, offset + 1);
    else if (*next == '[' && wild->bracket == SIZE_MAX)
        wild->bracket = offset;
    else if (*next == '{' && wild->brace == SIZE_MAX)
        wild->brace = offset;
    else if (*next == ',' || text_starts_with(next, ".."))
        wild->brace_lists = wild->brace != SIZE_MAX;
    else if (*next == ']' && wild->bracket != SIZE_MAX)
        widen(wild, wild->bracket, offset + 1);
    else if (*next == '}' && wild->brace_lists)
        widen(wild, wild->brace, offset + 1);
}

static bool is_range(const char *next, const char *from, const char *to)
{
    return next[0] == '{' && next[1] && strchr(from, next[1]) && text_starts_with(next + 2, "..") &&
           next[4] && strchr(to, next[4]);
}

/* bash expands what braces yield: "{$,}{x@P}" is "${x@P}", and "{Z..a}" holds a backslash. */
static bool braces_make_syntax(const struct wildcards *wild, const char *next)
{
    static const char upper[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    static const char lower[] = "abcdefghijklmnopqrstuvwxyz";
    return wild->brace != SIZE_MAX &&
           (text_starts_with(next, "$,") || text_starts_with(next, "$}") ||
            is_range(next, upper, lower) || is_range(next, lower, upper));
}

static char *with_hole(const struct buf *text, size_t start, size_t end)
{
    bool splits = memchr(text->data + start, HOLE_WORDS, end - start);
    return xasprintf("%.*s%c%s", (int)start, text->data, splits ? HOLE_WORDS : HOLE_TEXT,
                     text->data + end);
}

/* "~" is kept for the home. "~name", and zsh's "=program", are paths that are not known. */
static void read_prefix(struct shell_reader *reader, struct sketch *sketch, struct word *out)
{
    const char *next = reader->next;
    if (next[0] == '~' && strchr(WORD_ENDS "/", next[1])) {
        out->from_home = true;
    } else if (next[0] == '~' || (next[0] == '=' && !strchr(WORD_ENDS "=~", next[1]))) {
        sketch_add(sketch, HOLE_TEXT);
        reader->next += 1 + strspn(next + 1, NAME_ALNUM "_.+-");
    }
}

static void read_assigned_name(struct shell_reader *reader, struct sketch *sketch, struct word *out)
{
    size_t len = reader_name_length(reader->next);
    size_t sign = len + (reader->next[len] == '+');
    if (len == 0 || reader->next[sign] != '=')
        return;
    out->name_len = len;
    buf_add(&sketch->text, reader->next, sign + 1);
    reader->next += sign + 1;
}

static char *sole_variable(const char *source)
{
    const char *start = source + (*source == '"');
    if (*start++ != '$')
        return NULL;
    start += *start == '{';
    size_t len = reader_name_length(start);
    return len > 0 && start[len + strspn(start + len, "}\"")] == '\0' ? xstrndup(start, len) : NULL;
}

static bool read_pieces(struct shell_reader *reader, struct sketch *sketch, struct word *out)
{
    struct wildcards wild = {.start = SIZE_MAX, .bracket = SIZE_MAX, .brace = SIZE_MAX};
    read_prefix(reader, sketch, out);
    if (sketch->text.len == 0)
        read_assigned_name(reader, sketch, out);
    while (!strchr(WORD_ENDS, *reader->next) && !text_starts_with(reader->next, "\\\n ") &&
           !text_starts_with(reader->next, "\\\n\t")) {
        note_wildcard(&wild, reader->next, sketch->text.len);
        if (braces_make_syntax(&wild, reader->next))
            return reader_doubt(reader, "braces that could spell an expansion");
        if (!read_piece(reader, sketch))
            return false;
    }
    out->repeats = wild.end > 0;
    out->numeric = !sketch->has_text;
    out->text =
        out->repeats ? with_hole(&sketch->text, wild.start, wild.end) : buf_take(&sketch->text);
    return true;
}

static bool read_pipe(struct shell_reader *reader, struct syntax_node *owner, struct word *out)
{
    CLEANUP(reader_done) struct shell_reader inner = reader_inside(reader, reader->next + 2);
    if (!read_subshell(&inner, owner, ")"))
        return false;
    reader->next = inner.next;
    reader->tree->feeds_input = true;
    out->is_pipe = true;
    out->text = xasprintf("/dev/fd/%c", HOLE_TEXT);
    return strchr(WORD_ENDS, *reader->next) || reader_doubt(reader, "text joined to <(...)");
}

bool read_word(struct shell_reader *reader, struct syntax_node *owner, struct word *out)
{
    if (!reader_at_word(reader))
        return reader_doubt(reader, "an operator where a word must be");
    const char *start = reader->next;
    CLEANUP(sketch_done) struct sketch sketch = {.owner = owner};
    if (!(strchr("<>", *start) ? read_pipe(reader, owner, out) : read_pieces(reader, &sketch, out)))
        return false;
    if (reader->next == start)
        return reader_doubt(reader, "a line that is continued inside a word");
    out->source = xstrndup(start, (size_t)(reader->next - start));
    out->variable = sole_variable(out->source);
    /* Before the first job, "$!" is no word at all. */
    out->repeats |= text_starts_with(out->source, "$!") && !out->source[strspn(out->source, "$!")];
    if (strchr("<>", *reader->next) && *reader->next && reader->next[1] == '(')
        return reader_doubt(reader, "text joined to <(...)");
    return true;
}
