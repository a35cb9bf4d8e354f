/* JSON as text. */
#include "base/json_write.h"

#include <stdlib.h>

#define BLOCK_BYTES 16

static int append(const char *data, size_t len, void *out)
{
    buf_add(out, data, len);
    return 0;
}

/* DEL is the one control character that jansson leaves as it is. */
static int append_printable(const char *data, size_t len, void *out)
{
    for (const char *del; (del = memchr(data, '\x7f', len)); data = del + 1) {
        buf_add(out, data, (size_t)(del - data));
        buf_add_text(out, "\\u007f");
        len -= (size_t)(del - data) + 1;
    }
    return append(data, len, out);
}

static void dump(struct buf *out, const json_t *value, size_t flags)
{
    json_dump_callback_t put = flags & JSON_ENSURE_ASCII ? append_printable : append;
    if (json_dump_callback(value, put, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) < 0)
        abort();
}

static void write_string(struct buf *out, const char *text, size_t len)
{
    static const char plain[] = "\"\\\b\f\n\r\t";
    static const char escaped[] = "\"\\bfnrt";
    buf_add_char(out, '"');
    for (const char *end = text + len; text < end; text++) {
        const char *start = text;
        while (text < end && (unsigned char)*text >= ' ' && *text != '"' && *text != '\\')
            text++;
        buf_add(out, start, (size_t)(text - start));
        if (text == end)
            break;
        const char *known = memchr(plain, *text, sizeof(plain) - 1);
        if (known)
            buf_add(out, (char[]){'\\', escaped[known - plain]}, 2);
        else
            buf_printf(out, "\\u%04x", (unsigned)*text);
    }
    buf_add_char(out, '"');
}

static void write_integer(struct buf *out, int64_t number)
{
    char text[sizeof("-9223372036854775808")];
    char *start = text + sizeof(text);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--start = '-';
    buf_add(out, start, (size_t)(text + sizeof(text) - start));
}

static void write_array(struct buf *out, const json_t *array)
{
    buf_add_char(out, '[');
    for (size_t i = 0, count = json_array_size(array); i < count; i++) {
        if (i > 0)
            buf_add_char(out, ',');
        json_write(out, json_array_get(array, i));
    }
    buf_add_char(out, ']');
}

static void write_object(struct buf *out, json_t *object)
{
    buf_add_char(out, '{');
    for (void *at = json_object_iter(object); at;) {
        const char *key = json_object_iter_key(at);
        write_string(out, key, strlen(key));
        buf_add_char(out, ':');
        json_write(out, json_object_iter_value(at));
        if ((at = json_object_iter_next(object, at)))
            buf_add_char(out, ',');
    }
    buf_add_char(out, '}');
}

/*
 * Ours, since jansson's takes several times as long, and the audit log's hashes fix the spelling.
 */
void json_write(struct buf *out, const json_t *value)
{
    if (json_is_string(value))
        write_string(out, json_string_value(value), json_string_length(value));
    else if (json_is_array(value))
        write_array(out, value);
    else if (json_is_object(value))
        write_object(out, (json_t *)value);
    else if (json_is_integer(value))
        write_integer(out, json_integer_value(value));
    else if (json_is_null(value) || json_is_boolean(value))
        buf_add_text(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
    else
        dump(out, value, JSON_COMPACT);
}

void json_write_line(struct buf *out, const json_t *value)
{
    dump(out, value, JSON_COMPACT | JSON_ENSURE_ASCII);
    buf_add_char(out, '\n');
}

void json_write_pretty(struct buf *out, const json_t *value)
{
    dump(out, value, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    buf_add_char(out, '\n');
}

/* Without a tree */

/* Writes what goes before a value, and gives room for `len` bytes of that. */
static char *begin_value(struct buf *out, const char *key, size_t len)
{
    bool is_first =
        out->len == 0 || out->data[out->len - 1] == '{' || out->data[out->len - 1] == '[';
    size_t key_len = key ? strlen(key) : 0;
    char *next = buf_extend(out, !is_first + (key ? key_len + strlen("\"\":") : 0) + len);
    if (!is_first)
        *next++ = ',';
    if (!key)
        return next;
    *next++ = '"';
    next = mempcpy(next, key, key_len);
    *next++ = '"';
    *next++ = ':';
    return next;
}

void json_add_open(struct buf *out, const char *key, char bracket)
{
    *begin_value(out, key, 1) = bracket;
}

void json_add_written(struct buf *out, const char *key, const char *text)
{
    struct span written = span_of(text);
    memcpy(begin_value(out, key, written.len), written.data, written.len);
}

void json_add_value(struct buf *out, const char *key, json_t *value)
{
    begin_value(out, key, 0);
    json_write(out, value);
    json_decref(value);
}

static bool is_special(char byte)
{
    return ((signed char)byte < ' ') | (byte == '"') | (byte == '\\');
}

/* Whether it is ASCII that needs no escape. The compiler makes one step of each block. */
static bool is_plain(const char *bytes, size_t len)
{
    unsigned char special = 0;
    for (; len >= BLOCK_BYTES; bytes += BLOCK_BYTES, len -= BLOCK_BYTES)
        for (size_t i = 0; i < BLOCK_BYTES; i++)
            special |= is_special(bytes[i]);
    while (len > 0 && !is_special(bytes[len - 1]))
        len--;
    return !special && len == 0;
}

void json_add_text(struct buf *out, const char *key, const char *bytes)
{
    size_t len = bytes ? strlen(bytes) : 0;
    if (!bytes || !is_plain(bytes, len)) {
        json_add_value(out, key, json_bytes(bytes));
        return;
    }
    char *place = begin_value(out, key, len + 2);
    *place++ = '"';
    *(char *)mempcpy(place, bytes, len) = '"';
}

void json_add_strings(struct buf *out, const char *key, const struct strings *list)
{
    json_add_open(out, key, '[');
    for (size_t i = 0; i < list->count; i++)
        json_add_text(out, NULL, list->items[i]);
    buf_add_char(out, ']');
}

void json_add_integer(struct buf *out, const char *key, int64_t number)
{
    begin_value(out, key, 0);
    write_integer(out, number);
}

void json_add_bool(struct buf *out, const char *key, bool value)
{
    json_add_written(out, key, value ? "true" : "false");
}
