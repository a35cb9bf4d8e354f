/* The parsers in base/: JSON, documents, redaction, base64url, times, paths and text. */
#include "base/clock.h"
#include "base/formats/document.h"
#include "base/json_plain.h"
#include "base/path.h"
#include "base/redact/redact.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"
#include "tokens/base64.h"

#define TOKEN_CLAIMS "eyJzdWIiOiJ3ZWIiLCJleHAiOjF9"
#define TOKEN_SIGNATURE "c2lnbmF0dXJlIG9mIHRoZSB0b2tlbg"
#define TOKEN "eyJhbGciOiJFZERTQSJ9." TOKEN_CLAIMS "." TOKEN_SIGNATURE

static json_t *by_jansson(struct span text)
{
    return json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
}

/* Reals are written to 15 digits, so it is the text that must be stable and not the value. */
static void check_writers(const json_t *value)
{
    CLEANUP(buf_done) struct buf ours = {0};
    CLEANUP(buf_done) struct buf theirs = {0};
    CLEANUP(buf_done) struct buf again = {0};
    json_write(&ours, value);
    json_write_line(&theirs, value);
    for (size_t i = 0; i + 1 < theirs.len; i++)
        HOLDS(theirs.data[i] >= ' ' && theirs.data[i] <= '~');
    CLEANUP(json_free) json_t *from_ours = by_jansson(buf_span(&ours));
    CLEANUP(json_free) json_t *from_theirs = by_jansson(buf_span(&theirs));
    HOLDS(from_ours && json_equal(from_ours, from_theirs));
    json_write(&again, from_ours);
    HOLDS(same_bytes(buf_span(&again), buf_span(&ours)));
}

static void fuzz_json(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *theirs = by_jansson(input->bytes);
    CLEANUP(json_free) json_t *plain = json_parse_plain(input->bytes);
    CLEANUP(json_free) json_t *value = NULL;
    HOLDS(!plain || json_equal(plain, theirs));
    if (!accepted(json_parse(input->bytes, &value, &err), &err)) {
        HOLDS(!theirs || memchr(input->bytes.data, '\0', input->bytes.len));
        return;
    }
    HOLDS(json_equal(value, theirs));
    CLEANUP(json_free) json_t *redacted = redact_json(value);
    check_writers(redacted);
}

/* Every member can be found in the text. */
static void check_places(const struct document *document, json_t *object)
{
    void *last = NULL;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        last = at;
    struct error err = {0};
    json_place_member(&err, object, last ? json_object_iter_key(last) : "");
    document_place(document, &err);
    HOLDS(text_starts_with(err.message, "name: line "));
}

static void fuzz_document(const struct input *input)
{
    struct error err = {0};
    CLEANUP(document_done) struct document document = {0};
    bool parsed = accepted(document_parse("name", input->bytes, &document, &err), &err);
    CLEANUP(json_free) json_t *strict = by_jansson(input->bytes);
    if (json_is_object(strict) && !memchr(input->bytes.data, '\0', input->bytes.len))
        HOLDS(parsed && json_equal(document.root, strict));
    if (parsed)
        check_places(&document, document.root);
}

static bool is_utf8(struct span text)
{
    uint32_t point = 0;
    for (size_t len; (len = utf8_decode(text, &point)) > 0;)
        text = (struct span){text.data + len, text.len - len};
    return text.len == 0;
}

static int check_line(void *context, struct span line, struct error *err)
{
    (void)context, (void)err;
    HOLDS(is_utf8(line) && (line.len == 0 || !memchr(line.data, '\n', line.len - 1)));
    return 0;
}

static void fuzz_lines(const struct input *input)
{
    struct error err = {0};
    CLEANUP(buf_done) struct buf text = {0};
    put_file("lines", input->bytes);
    bool whole = accepted(document_read_text("lines", input->bytes.len, &text, &err), &err);
    HOLDS(accepted(document_read_lines("lines", check_line, NULL, &err), &err) == whole);
    HOLDS(is_utf8(buf_span(&text)) && !strchr(buf_text(&text), '\r'));
}

static void add_shell_syntax(struct buf *out, const char *text)
{
    for (; *text; text++)
        if (strchr(" \t\r\n;&|<>()$`'\"\\{}", *text))
            buf_add_char(out, *text);
}

/* Whatever surrounds a token, the token goes, and the shell's syntax stays. */
static void fuzz_redaction(const struct input *input)
{
    CLEANUP(string_free) char *text = xconcat(input->fields[0], TOKEN, input->fields[1]);
    CLEANUP(buf_done) struct buf redacted = {0};
    redact_text(&redacted, input->fields[2], text);
    if (!strstr(input->fields[0], TOKEN_SIGNATURE) && !strstr(input->fields[1], TOKEN_SIGNATURE))
        HOLDS(!strstr(buf_text(&redacted), TOKEN_CLAIMS "." TOKEN_SIGNATURE));

    CLEANUP(buf_done) struct buf before = {0};
    CLEANUP(buf_done) struct buf after = {0};
    add_shell_syntax(&before, text);
    add_shell_syntax(&after, buf_text(&redacted));
    HOLDS(same_bytes(buf_span(&before), buf_span(&after)));
}

static void fuzz_base64url(const struct input *input)
{
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf bytes = {0};
    if (base64url_decode(&bytes, input->bytes)) {
        base64url_encode(&text, bytes.data, bytes.len);
        HOLDS(same_bytes(buf_span(&text), input->bytes));
        return;
    }
    base64url_encode(&text, input->bytes.data, input->bytes.len);
    HOLDS(base64url_decode(&bytes, buf_span(&text)) && same_bytes(buf_span(&bytes), input->bytes));
}

static void fuzz_time(const struct input *input)
{
    struct error err = {0};
    CLEANUP(buf_done) struct buf text = {0};
    int64_t value = 0;
    int64_t again = 0;
    if (accepted(duration_parse(input->fields[0], &value, &err), &err)) {
        duration_format(&text, value / 1000 + 1);
        HOLDS(value > 0);
        HOLDS(duration_parse(text.data, &again, &err) == 0 && again <= value + 1000);
    } else if (accepted(time_parse(input->fields[0], &value, &err), &err)) {
        time_format(&text, value);
        if (value >= 0 && text.len == strlen("2026-12-01T09:30:00Z"))
            HOLDS(time_parse(text.data, &again, &err) == 0 && again == value);
    }
}

static void fuzz_text(const struct input *input)
{
    const char *text = input->fields[0];
    CLEANUP(json_free) json_t *string = json_bytes(text);
    CLEANUP(string_free) char *bytes = json_to_bytes(string);
    HOLDS(is_utf8(span_of(json_string_value(string))) && same_text(bytes, text));

    CLEANUP(buf_done) struct buf escaped = {0};
    text_escape(&escaped, input->bytes);
    HOLDS(is_utf8(buf_span(&escaped)) && !strpbrk(buf_text(&escaped), "\a\b\n\r\x1b\x7f"));

    CLEANUP(buf_done) struct buf decoded = {0};
    if (text_percent_decode(text, &decoded))
        HOLDS(strlen(buf_text(&decoded)) == decoded.len);

    CLEANUP(string_free) char *normal = path_normalize(text);
    CLEANUP(string_free) char *again = path_normalize(normal);
    HOLDS(same_text(normal, again) && (text[0] != '/' || !strstr(normal, "/../")));
}

const struct parser parsers[] = {
    {'j', fuzz_json},      {'d', fuzz_document}, {'l', fuzz_lines}, {'r', fuzz_redaction},
    {'b', fuzz_base64url}, {'t', fuzz_time},     {'x', fuzz_text},  {0},
};
