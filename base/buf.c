#include "base/buf.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define SMALL_BYTES 512 /* below which room costs less than reallocating */

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct span span_trim(struct span span)
{
    while (span.len > 0 && is_space(span.data[0]))
        span = (struct span){span.data + 1, span.len - 1};
    while (span.len > 0 && is_space(span.data[span.len - 1]))
        span.len--;
    return span;
}

bool span_next(struct span *rest, char separator, struct span *piece)
{
    if (rest->len == 0)
        return false;
    const char *end = memchr(rest->data, separator, rest->len);
    *piece = (struct span){rest->data, end ? (size_t)(end - rest->data) : rest->len};
    size_t used = piece->len + (end ? 1 : 0);
    *rest = (struct span){rest->data + used, rest->len - used};
    return true;
}

char *span_dup(struct span span)
{
    char *copy = xmalloc(span.len + 1);
    if (span.len > 0)
        memcpy(copy, span.data, span.len);
    copy[span.len] = '\0';
    return copy;
}

__attribute__((noinline)) static void grow(struct buf *buf, size_t extra, size_t most_spare)
{
    size_t needed = buf->len + extra + 1;
    size_t grown = buf->capacity * (buf->capacity < SMALL_BYTES ? 4 : 2);
    size_t spare = needed > grown ? 63 : grown - needed;
    buf->capacity = needed + (spare < most_spare ? spare : most_spare);
    buf->data = buf->data ? xreallocarray(buf->data, buf->capacity, 1) : xmalloc(buf->capacity);
}

static void reserve(struct buf *buf, size_t extra, size_t most_spare)
{
    if (!buf->data || extra >= buf->capacity - buf->len)
        grow(buf, extra, most_spare);
}

char *buf_extend(struct buf *buf, size_t len)
{
    reserve(buf, len, SIZE_MAX);
    buf->len += len;
    buf->data[buf->len] = '\0';
    return buf->data + buf->len - len;
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
    char *place = buf_extend(buf, len);
    if (len > 0)
        memcpy(place, data, len);
}

void buf_add_piece(struct buf *buf, struct span piece, size_t most_to_come)
{
    reserve(buf, piece.len, most_to_come);
    buf_add(buf, piece.data, piece.len);
}

void buf_add_char(struct buf *buf, char byte)
{
    *buf_extend(buf, 1) = byte;
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    /* The second round is only for a text that did not fit. */
    for (size_t room = strlen(format), len = 0;; room = len) {
        reserve(buf, room, SIZE_MAX);
        va_list arguments;
        va_start(arguments, format);
        int result = vsnprintf(buf->data + buf->len, buf->capacity - buf->len, format, arguments);
        va_end(arguments);
        if (result < 0)
            abort();
        len = (size_t)result;
        if (len < buf->capacity - buf->len) {
            buf->len += len;
            return;
        }
    }
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    buf->len = len;
    buf->data[len] = '\0';
}

void buf_consume(struct buf *buf, size_t len)
{
    size_t kept = len < buf->len ? buf->len - len : 0;
    if (kept > 0)
        memmove(buf->data, buf->data + len, kept);
    buf_truncate(buf, kept);
}

struct span buf_span(const struct buf *buf)
{
    return (struct span){buf_text(buf), buf->len};
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){0};
    return text;
}

void buf_done(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_wipe(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->capacity);
    buf_done(buf);
}
