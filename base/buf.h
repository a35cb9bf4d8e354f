/* Bytes: a borrowed span, and a growing buffer whose zero value is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"

struct span {
    const char *data;
    size_t len;
};

/* Inline, so that the length of a literal is known when compiling. */
static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    size_t len = strlen(prefix);
    return len == 0 || (span.len >= len && memcmp(span.data, prefix, len) == 0);
}

static inline bool span_equals(struct span span, const char *text)
{
    return span.len == strlen(text) && span_starts_with(span, text);
}

/* Without ASCII white space at either end. */
struct span span_trim(struct span span);

/* Cuts the next piece, up to `separator` or the end, off *rest. False once *rest is empty. */
bool span_next(struct span *rest, char separator, struct span *piece);

/* The caller owns the terminated copy. */
MUST_USE char *span_dup(struct span span);

/* A NUL always follows the contents. */
struct buf {
    char *data;
    size_t len;
    size_t capacity;
};

/* Makes it longer, and gives the new bytes for the caller to fill. */
char *buf_extend(struct buf *buf, size_t len);

/* For input that has a limit: takes no room for more than can still come. */
void buf_add_piece(struct buf *buf, struct span piece, size_t most_to_come);

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_char(struct buf *buf, char byte);
void buf_add_text(struct buf *buf, const char *text);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);

/* Keeps the first `len` bytes. */
void buf_truncate(struct buf *buf, size_t len);

/* Drops the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);

struct span buf_span(const struct buf *buf);

/* Never NULL. */
const char *buf_text(const struct buf *buf);

/* Gives the contents to the caller and leaves the buffer empty. Never NULL. */
MUST_USE char *buf_take(struct buf *buf);

void buf_done(struct buf *buf);

/* buf_done for a buffer that held a secret. */
void buf_wipe(struct buf *buf);
