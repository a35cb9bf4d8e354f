#include "policy/import/syntax/starlark.h"

#include <string.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "policy/pattern/name.h"

#define MAX_DEPTH 8
#define MAX_BYTES ((size_t)32 << 20) /* of all values, with each name written out */

struct starlark_parser {
    const char *text;
    const char *at;
    size_t line;
    json_t *variables; /* each is [VALUE, its size in bytes] */
    size_t bytes;
};

static int fault(const struct starlark_parser *parser, const char *cause, struct error *err)
{
    return document_fault(span_of(parser->text), (size_t)(parser->at - parser->text), cause, err);
}

static void skip_blanks(struct starlark_parser *parser)
{
    while (*parser->at && strchr(" \t\n#", *parser->at)) {
        parser->line += *parser->at == '\n';
        parser->at += *parser->at == '#' ? strcspn(parser->at, "\n") : 1;
    }
}

static bool accept(struct starlark_parser *parser, char mark)
{
    skip_blanks(parser);
    bool there = *parser->at == mark;
    parser->at += there;
    return there;
}

/* The caller owns it. Empty if there is none. */
static char *read_name(struct starlark_parser *parser)
{
    skip_blanks(parser);
    const char *start = parser->at;
    parser->at += strspn(start, NAME_ALNUM "_");
    return xstrndup(start, (size_t)(parser->at - start));
}

static int read_escape(struct starlark_parser *parser, struct buf *out, struct error *err)
{
    static const char letters[] = "\\\"'nrt";
    static const char meanings[] = "\\\"'\n\r\t";
    char letter = parser->at[1];
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (!letter || strchr("abfvxuU01234567\n", letter))
        return fault(parser, "Writ does not read this escape; write the character itself", err);
    if (known)
        buf_add_char(out, meanings[known - letters]);
    else
        buf_add(out, parser->at, 2);
    parser->at += 2;
    return 0;
}

static int read_string(struct starlark_parser *parser, json_t **out, struct error *err)
{
    const char *start = parser->at;
    bool raw = *start == 'r';
    const char *quote = start + raw;
    size_t quote_len = quote[1] == quote[0] && quote[2] == quote[0] ? 3 : 1;
    CLEANUP(buf_done) struct buf value = {0};
    for (parser->at = quote + quote_len; strncmp(parser->at, quote, quote_len) != 0;) {
        if (!*parser->at || (*parser->at == '\n' && quote_len == 1)) {
            parser->at = start;
            return fault(parser, "this string has no end", err);
        }
        if (*parser->at == '\\' && raw && parser->at[1] == *quote)
            return fault(parser, "Writ does not read an escaped quote in a raw string", err);
        if (*parser->at == '\\' && !raw) {
            if (read_escape(parser, &value, err) < 0)
                return -1;
            continue;
        }
        parser->line += *parser->at == '\n';
        buf_add_char(&value, *parser->at++);
    }
    parser->at += quote_len;
    parser->bytes += value.len;
    *out = json_bytes(buf_text(&value));
    return 0;
}

static int read_value(struct starlark_parser *parser, size_t depth, json_t **out,
                      struct error *err);

static int read_list(struct starlark_parser *parser, size_t depth, json_t **out, struct error *err)
{
    if (depth == MAX_DEPTH)
        return fault(parser, "lists nest too deep", err);
    CLEANUP(json_free) json_t *list = json_array();
    for (bool more = true; !accept(parser, ']'); more = accept(parser, ',')) {
        json_t *item = NULL;
        if (!more)
            return fault(parser, "expected , or ]", err);
        if (read_value(parser, depth + 1, &item, err) < 0)
            return -1;
        json_array_append_new(list, item);
    }
    *out = TAKE(list);
    return 0;
}

static int read_term(struct starlark_parser *parser, size_t depth, json_t **out, struct error *err)
{
    parser->bytes += sizeof(json_t);
    if (accept(parser, '['))
        return read_list(parser, depth, out, err);
    const char *start = parser->at;
    char quote = start[*start == 'r'];
    if (quote == '"' || quote == '\'')
        return read_string(parser, out, err);

    CLEANUP(string_free) char *name = read_name(parser);
    const json_t *variable = json_object_get(parser->variables, name);
    if (!variable && strcmp(name, "None") != 0) {
        parser->at = start;
        return fault(parser, "expected a string, a list, or a name that was given one", err);
    }
    parser->bytes += (size_t)json_integer_value(json_array_get(variable, 1));
    *out = variable ? json_incref(json_array_get(variable, 0)) : json_null();
    return 0;
}

/* NULL unless both are lists or both are strings. */
static json_t *sum(json_t *left, json_t *right)
{
    if (json_is_string(left) && json_is_string(right))
        return json_sprintf("%s%s", json_string_value(left), json_string_value(right));
    if (!json_is_array(left) || !json_is_array(right))
        return NULL;
    json_t *both = json_copy(left);
    json_array_extend(both, right);
    return both;
}

static int read_value(struct starlark_parser *parser, size_t depth, json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *value = NULL;
    if (read_term(parser, depth, &value, err) < 0)
        return -1;
    while (parser->bytes <= MAX_BYTES && accept(parser, '+')) {
        CLEANUP(json_free) json_t *left = TAKE(value);
        CLEANUP(json_free) json_t *right = NULL;
        parser->bytes += json_string_length(left) + json_array_size(left); /* for the copy */
        if (read_term(parser, depth, &right, err) < 0)
            return -1;
        value = sum(left, right);
        if (!value)
            return fault(parser, "+ joins two lists or two strings", err);
    }
    if (parser->bytes > MAX_BYTES)
        return fault(parser, "the values are too large once names and sums are written out", err);
    *out = TAKE(value);
    return 0;
}

static int read_argument(struct starlark_parser *parser, json_t *call, struct error *err)
{
    struct starlark_parser before = *parser;
    CLEANUP(string_free) char *name = read_name(parser);
    json_t *named = json_object_get(call, "named");
    bool is_named = name[0] && accept(parser, '=');
    if (!is_named)
        *parser = before;
    else if (json_object_get(named, name))
        return fault(&before, "this argument was given twice", err);

    json_t *value = NULL;
    if (read_value(parser, 0, &value, err) < 0)
        return -1;
    if (is_named)
        json_put(named, name, value);
    else
        json_array_append_new(json_object_get(call, "positional"), value);
    return 0;
}

static int read_statement(struct starlark_parser *parser, json_t *calls, struct error *err)
{
    struct starlark_parser start = *parser;
    CLEANUP(string_free) char *name = read_name(parser);
    if (name[0] && accept(parser, '=')) {
        json_t *value = NULL;
        if (read_value(parser, 0, &value, err) < 0)
            return -1;
        json_put(parser->variables, name,
                 json_pack("[oI]", value, (json_int_t)(parser->bytes - start.bytes)));
        return 0;
    }
    if (!name[0] || !accept(parser, '('))
        return fault(&start,
                     "expected a call such as prefix_rule(...); Writ runs no loops, conditions or "
                     "functions, so write their rules out",
                     err);

    json_t *call =
        json_pack("{ss sI sI s[] s{}}", "name", name, "offset", (json_int_t)(start.at - start.text),
                  "line", (json_int_t)start.line, "positional", "named");
    json_array_append_new(calls, call);
    for (bool more = true; !accept(parser, ')'); more = accept(parser, ',')) {
        if (!more)
            return fault(parser, "expected , or )", err);
        if (read_argument(parser, call, err) < 0)
            return -1;
    }
    return 0;
}

int starlark_calls(const char *text, json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *variables = json_object();
    CLEANUP(json_free) json_t *calls = json_array();
    struct starlark_parser parser = {.text = text, .at = text, .line = 1, .variables = variables};
    for (skip_blanks(&parser); *parser.at; skip_blanks(&parser))
        if (!accept(&parser, ';') && read_statement(&parser, calls, err) < 0)
            return -1;
    *out = TAKE(calls);
    return 0;
}
