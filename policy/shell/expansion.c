/* What starts with "$" or a backquote. Each leaves a hole in its word. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/reader.h"

#define NUMERIC_PARAMETERS "?#$!"

static bool add_hole(struct sketch *sketch, bool splits)
{
    sketch->has_text = true;
    buf_add_char(&sketch->text, splits || !sketch->quoted ? HOLE_WORDS : HOLE_TEXT);
    return true;
}

static bool add_number(struct sketch *sketch)
{
    buf_add_char(&sketch->text, HOLE_TEXT);
    return true;
}

static bool read_backquotes(struct shell_reader *reader, struct sketch *sketch)
{
    CLEANUP(buf_done) struct buf text = {0};
    for (; !reader_take(reader, "`"); reader->next++) {
        if (!*reader->next)
            return reader_doubt(reader, "backquotes that are not closed");
        if (*reader->next == '\\') {
            reader_doubt_mildly(reader, "backquotes that hold a backslash");
            reader->next += byte_is_among(reader->next[1], sketch->quoted ? "$`\\\"" : "$`\\");
        }
        buf_add_char(&text, *reader->next);
    }
    const char *script = buf_text(&text);
    /* When it looks for braces, bash takes an inner quote for the end of the outer. */
    if (sketch->quoted && strchr(script, '"') && strpbrk(script, "{'"))
        reader_doubt_mildly(reader, "quotes inside quoted backquotes; write $(...)");
    CLEANUP(reader_done) struct shell_reader inner = reader_inside(reader, script);
    return read_subshell(&inner, sketch->owner, "") && add_hole(sketch, false);
}

static bool read_substitution(struct shell_reader *reader, struct sketch *sketch)
{
    CLEANUP(reader_done) struct shell_reader inner = reader_inside(reader, reader->next);
    if (!read_subshell(&inner, sketch->owner, ")"))
        return false;
    reader->next = inner.next;
    return add_hole(sketch, false);
}

bool read_any_arithmetic(struct shell_reader *reader, struct syntax_node *owner, size_t open)
{
    CLEANUP(sketch_done) struct sketch text = {.owner = owner, .quoted = true};
    for (bool after_operand = false, apart = false; open > 0 || !reader_take(reader, "))");) {
        char byte = *reader->next;
        bool is_blank = byte_is_among(byte, " \t");
        bool is_operand = !is_blank && !byte_is_among(byte, "+-*/%<>=!&|^~?:,;()\n");
        /* Two operands in a row are a command, which dash would run. */
        if (!byte || (byte == ')' && open == 0) || (after_operand && apart && is_operand))
            return reader_doubt(reader, "((...)), which shells read differently");
        open = open + (byte == '(') - (byte == ')');
        after_operand = is_operand || (after_operand && is_blank);
        apart = is_blank;
        if (!read_piece(reader, &text))
            return false;
    }
    return reader_doubt_mildly(reader, "arithmetic on text that could hold a command");
}

/* A variable's value is evaluated in turn, and a subscript in it can run commands. */
static bool read_arithmetic(struct shell_reader *reader, struct sketch *sketch)
{
    for (size_t open = 0; open > 0 || !reader_take(reader, "))");) {
        const char *piece = reader->next;
        bool braced = reader_take(reader, "${");
        bool expanded = braced || reader_take(reader, "$");
        char byte = *reader->next;
        size_t len = reader_name_length(reader->next);
        if (len > 0)
            strings_add_span(&reader->tree->numbers, (struct span){reader->next, len});
        bool plain =
            len > 0 || (byte_is_among(byte, expanded ? "?#$" : DIGITS " \t+-*/%<>=!&|^~?:,()") &&
                        (byte != ')' || open > 0));
        reader->next += len > 0 ? len : plain;
        /* Side by side, two values would spell the name of a third variable. */
        if (!plain || (braced && !reader_take(reader, "}")) || (len > 0 && *reader->next == '$')) {
            reader->next = piece;
            return read_any_arithmetic(reader, sketch->owner, open) && add_number(sketch);
        }
        open = open + (byte == '(') - (byte == ')');
    }
    return add_number(sketch);
}

/* Inside double quotes, bash drops an operand's own quotes and reads what is left. It also runs
 * a <(...) in a pattern. */
static bool is_read_again(const char *operand, bool has_quotes)
{
    return (has_quotes && strpbrk(operand, "$`'\"{")) || strstr(operand, "<(") ||
           strstr(operand, ">(");
}

/* The word in ${name:-word} and the like. Shells disagree on where some bytes leave its end. */
static bool read_operand(struct shell_reader *reader, struct sketch *sketch, bool *splits)
{
    CLEANUP(sketch_done) struct sketch operand = {.owner = sketch->owner, .quoted = sketch->quoted};
    bool has_quotes = false;
    while (!reader_take(reader, "}")) {
        has_quotes |= *reader->next == '"';
        if (!*reader->next)
            return reader_doubt(reader, "a ${...} that is not closed");
        if (strchr(sketch->quoted ? "{'" : "{()", *reader->next))
            reader_doubt_mildly(reader, "a ${...} that shells read differently");
        if (!read_piece(reader, &operand))
            return false;
    }
    if (sketch->quoted && is_read_again(buf_text(&operand.text), has_quotes))
        reader_doubt_mildly(reader, "a ${...} that shells read differently");
    *splits |= strchr(buf_text(&operand.text), HOLE_WORDS) != NULL;
    return true;
}

static void note_assignment(struct syntax_node *owner, struct span name)
{
    char *text = xasprintf("%.*s=%c", (int)name.len, name.data, HOLE_TEXT);
    *APPEND(owner->assignments.items, owner->assignments.count) =
        (struct word){.text = text,
                      .source = xasprintf("%.*s=...", (int)name.len, name.data),
                      .name_len = name.len};
}

/* Only a subscript that is not arithmetic on variables. */
static void skip_subscript(struct shell_reader *reader, bool *splits)
{
    size_t len = *reader->next == '[' ? strspn(reader->next + 1, DIGITS "@*") : 0;
    if (len > 0 && reader->next[len + 1] == ']') {
        *splits |= reader->next[1] == '@';
        reader->next += len + 2;
    }
}

static bool read_any_braces(struct shell_reader *reader, struct sketch *sketch)
{
    bool splits = true;
    return reader_doubt_mildly(reader, "a ${...} that can run its value") &&
           read_operand(reader, sketch, &splits) && add_hole(sketch, splits);
}

static bool read_braces(struct shell_reader *reader, struct sketch *sketch)
{
    bool counts = reader->next[0] == '#' && reader_name_length(reader->next + 1) > 0;
    reader->next += counts;
    struct span name = {reader->next, strspn(reader->next, NAME_ALNUM "_")};
    name.len += name.len == 0 && byte_is_among(*name.data, "@*?#$");
    if (name.len == 0)
        return read_any_braces(reader, sketch);
    bool splits = *name.data == '@';
    reader->next += name.len;
    skip_subscript(reader, &splits);
    if (reader_take(reader, "}"))
        return counts ? add_number(sketch) : add_hole(sketch, splits);

    bool colon = reader_take(reader, ":");
    bool slices = colon && reader->next[strspn(reader->next, DIGITS " :-")] == '}';
    if (!slices && !byte_is_among(*reader->next, colon ? "-=?+" : "-=?+#%/^,"))
        return read_any_braces(reader, sketch);
    if (*reader->next == '=')
        note_assignment(sketch->owner, name);
    return read_operand(reader, sketch, &splits) && add_hole(sketch, splits);
}

/* dash has no $'...', so it would end the quote at an escaped one. */
static bool read_escaped_text(struct shell_reader *reader, struct sketch *sketch)
{
    for (; !reader_take(reader, "'"); reader->next++) {
        reader->next += *reader->next == '\\';
        if (!*reader->next)
            return reader_doubt(reader, "a quote that is not closed");
        if (*reader->next == '\'')
            reader_doubt_mildly(reader, "a $'...' that shells read differently");
    }
    sketch_add(sketch, HOLE_TEXT);
    return true;
}

static bool read_parameter(struct shell_reader *reader, struct sketch *sketch, size_t len)
{
    char first = *reader->next;
    bool splits = first == '@';
    reader->next += len;
    /* To zsh, what follows may be a subscript, a modifier or the rest of the name. */
    skip_subscript(reader, &splits);
    if (*reader->next == '[' || text_starts_with(reader->next, "\\\n") ||
        (first == '#' && byte_is_among(*reader->next, NAME_ALNUM "_")) ||
        (first == '$' && byte_is_among(*reader->next, "({")))
        reader_doubt_mildly(reader, "a $name that shells read differently; write ${name}");
    if (strchr(DIGITS, first))
        reader->next += strspn(reader->next, DIGITS);
    while (reader->next[0] == ':' && byte_is_among(reader->next[1], "aAcefFghlPqQrsStuwW")) {
        if (byte_is_among(reader->next[1], "fFgsSwW"))
            reader_doubt_mildly(reader, "a $name that shells read differently; write ${name}");
        reader->next += 2;
    }
    return strchr(NUMERIC_PARAMETERS, first) ? add_number(sketch) : add_hole(sketch, splits);
}

static bool read_dollar(struct shell_reader *reader, struct sketch *sketch)
{
    if (reader_take(reader, "(("))
        return read_arithmetic(reader, sketch);
    if (reader_take(reader, "("))
        return read_substitution(reader, sketch);
    if (reader_take(reader, "{"))
        return read_braces(reader, sketch);
    if (!sketch->quoted && reader_take(reader, "'"))
        return read_escaped_text(reader, sketch);

    size_t len = reader_name_length(reader->next);
    if (len > 0 || byte_is_among(*reader->next, DIGITS NUMERIC_PARAMETERS "@*-"))
        return read_parameter(reader, sketch, len > 0 ? len : 1);
    if (text_starts_with(reader->next, "\\\n"))
        return reader_doubt(reader, "a $ that shells read differently");
    if (byte_is_among(*reader->next, sketch->quoted ? "[=~^+" : "[=~^+\""))
        return reader_doubt_mildly(reader, "a $ that shells read differently") &&
               add_hole(sketch, false);
    sketch_add(sketch, '$');
    return true;
}

bool read_expansion(struct shell_reader *reader, struct sketch *sketch)
{
    if (!reader_descend(reader))
        return false;
    bool read =
        *reader->next++ == '`' ? read_backquotes(reader, sketch) : read_dollar(reader, sketch);
    reader->depth--;
    return read;
}
