#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/alloc.h"

size_t utf8_decode(struct span text, uint32_t *code_point)
{
    utf8proc_int32_t point = 0;
    utf8proc_ssize_t len =
        utf8proc_iterate((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.len, &point);
    if (len <= 0)
        return 0;
    *code_point = (uint32_t)point;
    return (size_t)len;
}

void utf8_append(struct buf *out, uint32_t code_point)
{
    utf8proc_uint8_t bytes[4];
    buf_add(out, bytes, (size_t)utf8proc_encode_char((utf8proc_int32_t)code_point, bytes));
}

bool text_starts_with(const char *text, const char *prefix)
{
    /* Most differ at once, long before strlen and strncmp would have begun. */
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    return len >= strlen(suffix) && strcmp(text + len - strlen(suffix), suffix) == 0;
}

bool span_has_word(struct span words, const char *wanted)
{
    for (struct span word; span_next(&words, ' ', &word);)
        if (span_equals(word, wanted))
            return true;
    return false;
}

bool text_to_number(struct span text, int64_t max, int64_t *out)
{
    int64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || digit > max || value > (max - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    if (text.len > 0)
        *out = value;
    return text.len > 0;
}

static bool is_harmless(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool direction = point == 0x061c || point == 0x200e || point == 0x200f ||
                     (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return !control && !direction;
}

bool text_percent_decode(const char *text, struct buf *out)
{
    for (; *text; text++) {
        if (*text != '%') {
            buf_add_char(out, *text);
            continue;
        }
        long byte = 0;
        if (isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]))
            byte = strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (byte == 0)
            return false;
        buf_add_char(out, (char)byte);
        text += 2;
    }
    return true;
}

void text_escape(struct buf *out, struct span text)
{
    while (text.len > 0) {
        uint32_t point = 0;
        size_t len = utf8_decode(text, &point);
        if (len > 0 && is_harmless(point)) {
            buf_add(out, text.data, len);
        } else {
            buf_printf(out, "\\x%02x", (unsigned char)text.data[0]);
            len = 1;
        }
        text = (struct span){text.data + len, text.len - len};
    }
}

void text_print(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *raw = xvasprintf(format, arguments);
    va_end(arguments);

    CLEANUP(buf_done) struct buf safe = {0};
    struct span rest = span_of(raw);
    for (struct span line; span_next(&rest, '\n', &line);) {
        text_escape(&safe, line);
        if (line.data[line.len] == '\n')
            buf_add_char(&safe, '\n');
    }
    fwrite(buf_text(&safe), 1, safe.len, stream);
}

void text_shell_quote(struct buf *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789%+,-./:=@_";
    if (word[0] && word[strspn(word, plain)] == '\0') {
        buf_add_text(out, word);
        return;
    }
    buf_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_char(out, *word);
    }
    buf_add_char(out, '\'');
}

char *text_size(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT(units); unit++)
        amount /= 1024;
    return xasprintf("%.*g %s", amount < 10 ? 2 : amount < 100 ? 3 : 4, amount, units[unit]);
}

char *text_percent_encode(const char *text)
{
    struct buf escaped = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x80 && (isalnum(*at) || strchr("-._~", *at)))
            buf_add_char(&escaped, (char)*at);
        else
            buf_printf(&escaped, "%%%02X", *at);
    }
    return buf_take(&escaped);
}

void text_add_parameter(struct buf *url, const char *name, const char *value)
{
    CLEANUP(string_free) char *escaped = value ? text_percent_encode(value) : NULL;
    bool is_first = url->len > 0 && url->data[0] == '/' && !strchr(url->data, '?');
    if (escaped)
        buf_printf(url, "%c%s=%s", is_first ? '?' : '&', name, escaped);
}
