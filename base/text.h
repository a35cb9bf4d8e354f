/* Text: UTF-8, numbers, and keeping untrusted bytes harmless in terminals and shell lines. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/buf.h"

/* The length of the valid UTF-8 character that starts `text`, or 0 if there is none. */
size_t utf8_decode(struct span text, uint32_t *code_point);
void utf8_append(struct buf *out, uint32_t code_point);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Unlike strchr, false for a NUL. */
static inline bool byte_is_among(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

static inline bool span_equals_any_case(struct span span, const char *text)
{
    return span.len == strlen(text) && strncasecmp(span.data, text, span.len) == 0;
}

/* `words` are separated by single spaces. */
bool span_has_word(struct span words, const char *wanted);

/* Accepts decimal digits alone, up to `max`. */
MUST_USE bool text_to_number(struct span text, int64_t max, int64_t *out);

/* "512 B", "1.5 MiB". The caller owns it. */
MUST_USE char *text_size(int64_t bytes);

/* Appends `text` with each %XX as its byte. False for %00, or a % without two hex digits. */
MUST_USE bool text_percent_decode(const char *text, struct buf *out);

/* Appends `text` as one line, with controls, direction marks and invalid bytes as \xNN. */
void text_escape(struct buf *out, struct span text);

/* Like fprintf in one write, with everything but newlines escaped as by text_escape. */
PRINTF(2, 3) void text_print(FILE *stream, const char *format, ...);

/* Appends `word` so that a POSIX shell reads it back as one word; quotes only when it must. */
void text_shell_quote(struct buf *out, const char *word);

/* `text` as one path segment or query value of a URL. The caller owns it. */
MUST_USE char *text_percent_encode(const char *text);

/* Appends &NAME=VALUE to a query, or ?NAME=VALUE to a bare path. A NULL value adds nothing. */
void text_add_parameter(struct buf *url, const char *name, const char *value);
