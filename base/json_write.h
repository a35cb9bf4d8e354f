/*
 * Writes JSON straight from typed values, spelled as json_write spells it, with no tree between.
 * Each function appends one value, after a comma if one is due. `key` is a plain ASCII name in an
 * object, and NULL in a list or at the top.
 */
#pragma once

#include "base/json.h"

/* `bracket` is '{' or '['. The caller closes it with buf_add_char. */
void json_add_open(struct buf *out, const char *key, char bracket);

/* As json_bytes has them: NULL is null. */
void json_add_text(struct buf *out, const char *key, const char *bytes);
void json_add_strings(struct buf *out, const char *key, const struct strings *list);

void json_add_integer(struct buf *out, const char *key, int64_t number);
void json_add_bool(struct buf *out, const char *key, bool value);

/* `text` is JSON already. */
void json_add_written(struct buf *out, const char *key, const char *text);

/* Takes the reference to `value`. */
void json_add_value(struct buf *out, const char *key, json_t *value);
