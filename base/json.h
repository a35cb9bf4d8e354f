/*
 * Strict JSON on jansson: all parsing, and typed getters that fail instead of guessing.
 *
 * Paths and arguments are bytes, and JSON strings are Unicode. A byte that is not valid UTF-8
 * travels as the code point U+10FF00 plus its value, and so does each byte of a real character from
 * U+10FF80 up. json_bytes and the getters do this both ways, so nothing is lost. Use json_bytes,
 * never json_string or json_pack's "s", for text that came from outside.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

void json_free(json_t **value);

/* No policy within its own limits reaches these. */
#define JSON_MAX_CONTAINERS 1000000
#define JSON_MAX_VALUES 5000000

/* Call it before parsing a user's text that may be many megabytes long. */
MUST_USE int json_check_bulk(struct span text, struct error *err);

/* Refuses duplicate keys, NULs and trailing bytes, with ERR_USAGE and the line and column. */
MUST_USE int json_parse(struct span text, json_t **out, struct error *err);

/* Compact, on one line. */
void json_write(struct buf *out, const json_t *value);

/* For a terminal: in printable ASCII alone, with a final newline. The second is indented. */
void json_write_line(struct buf *out, const json_t *value);
void json_write_pretty(struct buf *out, const json_t *value);

/* A new string, or a JSON null for NULL. */
MUST_USE json_t *json_bytes(const char *bytes);
MUST_USE json_t *json_from_strings(const struct strings *list);

/* The bytes that a string stands for, owned by the caller; NULL if `value` is not a string. */
MUST_USE char *json_to_bytes(const json_t *value);

/* Sets a member and takes the reference to `value`. */
void json_put(json_t *object, const char *key, json_t *value);

/* Sets a member to json_bytes(text), unless `text` is NULL. */
void json_put_optional(json_t *object, const char *key, const char *text);

/* If the list at `key` has fewer than `total` items, sets KEY_omitted to how many it lacks. */
void json_put_omitted(json_t *object, const char *key, size_t total);

/* How many items the list at `key` had before it was cut. */
size_t json_list_total(const json_t *object, const char *key);

/*
 * Each notes where an error lies, unless it has a place already, and gives -1. document_blame turns
 * that into a line and column. The getters do this themselves.
 */
#define json_blame(err, object, key) (json_place_member(err, object, key), error_failure())
/* For one of the strings that json_get_strings gave. */
#define json_blame_string(err, object, key, index) \
    (json_place_string(err, object, key, index), error_failure())
void json_place_member(struct error *err, const json_t *object, const char *key);
void json_place_item(struct error *err, const json_t *list, size_t index);
void json_place_string(struct error *err, const json_t *object, const char *key, size_t index);

enum presence { REQUIRED, OPTIONAL };

/*
 * Getters for the members of an object. They fail with ERR_USAGE and the member's name. An OPTIONAL
 * member that is missing or null leaves *out alone. The caller owns what json_get_text gives.
 */
MUST_USE int json_get_text(const json_t *object, const char *key, enum presence presence,
                           char **out, struct error *err);
MUST_USE int json_get_integer(const json_t *object, const char *key, enum presence presence,
                              int64_t min, int64_t max, int64_t *out, struct error *err);
MUST_USE int json_get_bool(const json_t *object, const char *key, enum presence presence, bool *out,
                           struct error *err);

/* Appends a list of strings, or one string standing alone, to *out. */
MUST_USE int json_get_strings(const json_t *object, const char *key, enum presence presence,
                              struct strings *out, struct error *err);

/* Borrows a member that is a JSON_OBJECT or a JSON_ARRAY. */
MUST_USE int json_get_member(const json_t *object, const char *key, enum presence presence,
                             json_type type, json_t **out, struct error *err);

/* Fails unless `value` is an object whose keys are all in `known`, which ends in NULL. */
MUST_USE int json_expect_keys(const json_t *value, const char *const known[], struct error *err);

/* For display only: a member's text without decoding, or "" if it is not a string. */
const char *json_peek_text(const json_t *object, const char *key);
