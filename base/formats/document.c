#include "base/formats/document.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define NOT_TEXT "not UTF-8 text (UTF-16 and Latin-1 are not read); save the file as UTF-8"
#define LINE_MAX_BYTES ((size_t)4 << 20)

const char *document_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static void add_position(struct span text, size_t offset, struct error *err)
{
    size_t line = 1;
    size_t column = 1;
    for (size_t i = 0; i < offset && i < text.len; i++) {
        line += text.data[i] == '\n';
        column = text.data[i] == '\n' ? 1 : column + !continues_character(text.data[i]);
    }
    error_format_context(err, "line %zu, column %zu", line, column);
}

int document_fault(struct span text, size_t offset, const char *cause, struct error *err)
{
    error_format(err, ERR_USAGE, "%s", cause);
    add_position(text, offset, err);
    return -1;
}

struct span document_without_mark(struct span raw)
{
    size_t len = span_starts_with(raw, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return (struct span){raw.data + len, raw.len - len};
}

/* How many bytes at the start are UTF-8 with no NUL. */
static size_t text_len(struct span raw)
{
    size_t at = 0;
    uint32_t point = 0;
    for (size_t len;
         (len = utf8_decode((struct span){raw.data + at, raw.len - at}, &point)) && point;)
        at += len;
    return at;
}

static int add_text(struct span raw, struct buf *out, struct error *err)
{
    raw = document_without_mark(raw);
    size_t len = text_len(raw);
    struct span rest = {raw.data, len};
    for (struct span piece; span_next(&rest, '\r', &piece);) {
        buf_add(out, piece.data, piece.len);
        if (rest.data > piece.data + piece.len && !span_starts_with(rest, "\n"))
            buf_add_char(out, '\n');
    }
    return len < raw.len ? document_fault(buf_span(out), out->len, NOT_TEXT, err) : 0;
}

int document_read_text(const char *path, size_t max_bytes, struct buf *out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf raw = {0};
    int result = strcmp(path, "-") == 0 ? fd_read_all(STDIN_FILENO, max_bytes, &raw, err)
                                        : file_read(path, max_bytes, &raw, err);
    if (result < 0) {
        err->code = err->code == ERR_TOO_LARGE ? ERR_TOO_LARGE : ERR_USAGE;
        return -1;
    }
    return add_text(buf_span(&raw), out, err) < 0 ? error_wrap(err, "%s", document_name(path)) : 0;
}

static void stream_close(FILE **stream)
{
    if (*stream && *stream != stdin)
        fclose(*stream);
}

/* Leaves *out empty at the end of the file. getline would take a line of any length. */
static int read_line(FILE *stream, struct buf *out, struct error *err)
{
    buf_truncate(out, 0);
    for (int byte = 0; byte != '\n' && (byte = getc_unlocked(stream)) != EOF;) {
        if (out->len > LINE_MAX_BYTES)
            return error_set(err, ERR_TOO_LARGE, "it exceeds %zu MiB", LINE_MAX_BYTES >> 20);
        buf_add_char(out, (char)byte);
    }
    if (ferror(stream))
        return error_set(err, ERR_USAGE, "cannot read it: %m");
    return text_len(buf_span(out)) < out->len ? error_set(err, ERR_USAGE, NOT_TEXT) : 0;
}

int document_read_lines(const char *path,
                        int (*visit)(void *context, struct span line, struct error *err),
                        void *context, struct error *err)
{
    CLEANUP(stream_close) FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!stream)
        return error_set(err, ERR_USAGE, "cannot open %s: %m", path);
    CLEANUP(buf_done) struct buf line = {0};
    for (size_t number = 1; !feof(stream); number++)
        if (read_line(stream, &line, err) < 0 ||
            (line.len > 0 && visit(context, document_without_mark(buf_span(&line)), err) < 0))
            return error_wrap(err, "%s, line %zu", document_name(path), number);
    return 0;
}

/* The length of the string literal at `start`, which may lack its end. */
static size_t string_len(const char *start)
{
    const char *at = start + 1;
    while (*at && *at != '"' && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return (size_t)(at - start) + (*at == '"');
}

static void add_blanks(struct buf *out, struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!continues_character(text.data[i]))
            buf_add_char(out, text.data[i] == '\n' ? '\n' : ' ');
}

size_t document_blank_len(const char *at)
{
    if (*at == '#' || text_starts_with(at, "//"))
        return strcspn(at, "\n");
    if (text_starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : 0;
    }
    /* The odd ones come with text from a web page or a word processor. */
    static const char *const spaces[] = {" ",      "\t",     "\n",     "\u00a0", "\u2009", "\u200b",
                                         "\u202f", "\u3000", "\ufeff", "\f",     "\x1a"};
    for (size_t i = 0; i < COUNT(spaces); i++)
        if (*at == spaces[i][0] && text_starts_with(at, spaces[i]))
            return strlen(spaces[i]);
    return 0;
}

static bool is_wrong_quote(const char *at)
{
    return *at == '\'' || text_starts_with(at, "\u201c") || text_starts_with(at, "\u201d");
}

/* Turns comments and trailing commas into blanks, so that the parser's positions stay true. */
static int make_strict(const struct buf *text, struct buf *out, struct error *err)
{
    char last = '[';
    size_t comma_at = 0; /* of a comma that follows a value, with nothing after it yet */
    for (const char *at = buf_text(text); *at;) {
        struct span piece = {at, *at == '"' ? string_len(at) : 1};
        size_t blank_len = document_blank_len(at);
        if (blank_len > 0) {
            piece.len = blank_len;
            add_blanks(out, piece);
        } else if (text_starts_with(at, "/*")) {
            return document_fault(buf_span(text), (size_t)(at - text->data),
                                  "this comment has no */", err);
        } else if (is_wrong_quote(at)) {
            return document_fault(buf_span(text), (size_t)(at - text->data),
                                  "JSON needs straight double quotes (\") around text", err);
        } else {
            if (comma_at && strchr("]}", *at))
                out->data[comma_at] = ' ';
            comma_at = *at == ',' && !strchr("[{,:", last) ? out->len : 0;
            last = *at;
            buf_add(out, piece.data, piece.len);
        }
        at += piece.len;
    }
    return 0;
}

static int parse_object(const struct buf *text, struct document *out, struct error *err)
{
    if (make_strict(text, &out->text, err) < 0)
        return -1;
    struct span strict = buf_span(&out->text);
    if (span_trim(strict).len == 0)
        return error_set(err, ERR_USAGE, "it is empty; expected a JSON object");
    if (json_check_bulk(strict, err) < 0 || json_parse(strict, &out->root, err) < 0)
        return -1;
    if (!json_is_object(out->root))
        return document_fault(strict, strcspn(strict.data, "["),
                              "expected a JSON object, not a list", err);
    return 0;
}

int document_open(const char *path, size_t max_bytes, struct document *out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    out->name = document_name(path);
    if (document_read_text(path, max_bytes, &text, err) < 0)
        return -1;
    return parse_object(&text, out, err) < 0 ? error_wrap(err, "%s", out->name) : 0;
}

int document_parse(const char *name, struct span text, struct document *out, struct error *err)
{
    CLEANUP(buf_done) struct buf plain = {0};
    out->name = name;
    if (add_text(text, &plain, err) < 0 || parse_object(&plain, out, err) < 0)
        return error_wrap(err, "%s", name);
    return 0;
}

static const char *skip_separators(const char *at)
{
    return at + strspn(at, " \t\n,:");
}

/*
 * Walks the value and its text at *at side by side, which works since objects keep their order.
 * Leaves *at on the place if it is there, and otherwise after the value.
 */
static bool find_place(json_t *value, const struct place_in_json *place, const char **at)
{
    *at = skip_separators(*at);
    if (!json_is_object(value) && !json_is_array(value)) {
        *at += **at == '"' ? string_len(*at) : strcspn(*at, " \t\n,]}");
        return false;
    }
    if (value == place->container && place->member == 0)
        return true;

    ++*at;
    void *member = json_object_iter(value);
    for (size_t i = 0; member || i < json_array_size(value); i++) {
        *at = skip_separators(*at);
        if (value == place->container && place->member == i + 1)
            return true;
        *at += member ? string_len(*at) : 0;
        if (find_place(member ? json_object_iter_value(member) : json_array_get(value, i), place,
                       at))
            return true;
        member = json_object_iter_next(value, member);
    }
    *at = skip_separators(*at) + 1;
    return false;
}

void document_place(const struct document *document, struct error *err)
{
    const char *at = buf_text(&document->text);
    if (err->place.container && find_place(document->root, &err->place, &at))
        add_position(buf_span(&document->text), (size_t)(at - document->text.data), err);
    error_format_context(err, "%s", document->name);
}

void document_done(struct document *document)
{
    buf_done(&document->text);
    json_free(&document->root);
}

int document_read_json(const char *path, size_t max_bytes, json_t **out, struct error *err)
{
    CLEANUP(document_done) struct document document = {0};
    if (document_open(path, max_bytes, &document, err) < 0)
        return -1;
    *out = TAKE(document.root);
    return 0;
}
