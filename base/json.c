#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_plain.h"
#include "base/suggestion.h"
#include "base/text.h"

#define BYTE_ESCAPE_BASE 0x10ff00U
#define BYTE_ESCAPE_FIRST (BYTE_ESCAPE_BASE + 0x80)

/* Or, short of memory, jansson would leave a member out in silence, and that might be a deny. */
__attribute__((constructor)) static void abort_without_memory(void)
{
    json_set_alloc_funcs(xmalloc, free);
}

void json_free(json_t **value)
{
    json_decref(*value);
    *value = NULL;
}

/* Parsed, "{}," takes 80 times its length. */
int json_check_bulk(struct span text, struct error *err)
{
    size_t containers = 0;
    size_t commas = 0;
    bool quoted = false;
    for (size_t i = 0; text.len > JSON_MAX_CONTAINERS && i < text.len; i++) {
        char byte = text.data[i];
        i += quoted && byte == '\\';
        quoted ^= byte == '"';
        containers += !quoted && (byte == '{' || byte == '[');
        commas += !quoted && byte == ',';
    }
    if (containers > JSON_MAX_CONTAINERS || commas >= JSON_MAX_VALUES)
        return error_set(err, ERR_TOO_LARGE,
                         "the JSON has more than %d objects and lists, or %d values",
                         JSON_MAX_CONTAINERS, JSON_MAX_VALUES);
    return 0;
}

int json_parse(struct span text, json_t **out, struct error *err)
{
    json_t *value = json_parse_plain(text);
    if (value) {
        *out = value;
        return 0;
    }
    /* jansson swallows a NUL that follows a number. */
    const char *nul = text.len ? memchr(text.data, '\0', text.len) : NULL;
    if (nul)
        return error_set(err, ERR_USAGE, "invalid JSON: a NUL byte at offset %td", nul - text.data);

    json_error_t problem;
    value = json_loadb(text.len ? text.data : "", text.len, JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        return error_set(
            err, ERR_USAGE, "invalid JSON at line %d, column %d: %s", problem.line, problem.column,
            json_error_code(&problem) == json_error_null_character ? "text cannot hold \\u0000"
                                                                   : problem.text);
    *out = value;
    return 0;
}

json_t *json_bytes(const char *bytes)
{
    if (!bytes)
        return json_null();
    CLEANUP(buf_done) struct buf text = {0};
    struct span rest = span_of(bytes);
    size_t plain = 0;
    while (plain < rest.len) {
        uint32_t point = (unsigned char)rest.data[plain];
        size_t len = point < 0x80
                         ? 1
                         : utf8_decode((struct span){rest.data + plain, rest.len - plain}, &point);
        if (len > 0 && point < BYTE_ESCAPE_FIRST) {
            plain += len;
            continue;
        }
        buf_add(&text, rest.data, plain);
        utf8_append(&text, BYTE_ESCAPE_BASE + (unsigned char)rest.data[plain]);
        rest = (struct span){rest.data + plain + 1, rest.len - plain - 1};
        plain = 0;
    }
    if (text.len == 0)
        return json_stringn_nocheck(rest.data, rest.len);
    buf_add(&text, rest.data, rest.len);
    return json_stringn_nocheck(text.data, text.len);
}

json_t *json_from_strings(const struct strings *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_bytes(list->items[i]));
    return array;
}

char *json_to_bytes(const json_t *value)
{
    if (!json_is_string(value))
        return NULL;
    struct span rest = {json_string_value(value), json_string_length(value)};
    if (!memchr(rest.data, 0xf4, rest.len)) /* the first byte of every escape */
        return span_dup(rest);

    struct buf bytes = {0};
    uint32_t point = 0;
    for (size_t len; (len = utf8_decode(rest, &point)) > 0;) {
        if (point >= BYTE_ESCAPE_FIRST)
            buf_add_char(&bytes, (char)(point - BYTE_ESCAPE_BASE));
        else
            buf_add(&bytes, rest.data, len);
        rest = (struct span){rest.data + len, rest.len - len};
    }
    return buf_take(&bytes);
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        abort();
}

void json_put_optional(json_t *object, const char *key, const char *text)
{
    if (text)
        json_put(object, key, json_bytes(text));
}

void json_put_omitted(json_t *object, const char *key, size_t total)
{
    size_t kept = json_array_size(json_object_get(object, key));
    if (kept >= total)
        return;
    CLEANUP(string_free) char *name = xasprintf("%s_omitted", key);
    json_put(object, name, json_integer((json_int_t)(total - kept)));
}

size_t json_list_total(const json_t *object, const char *key)
{
    CLEANUP(string_free) char *name = xasprintf("%s_omitted", key);
    json_int_t omitted = json_integer_value(json_object_get(object, name));
    return json_array_size(json_object_get(object, key)) +
           (omitted > 0 && omitted <= INT32_MAX ? (size_t)omitted : 0);
}

/* NULL for a member that is missing or null. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

void json_place_item(struct error *err, const json_t *list, size_t index)
{
    if (!err->place.container)
        err->place = (struct place_in_json){list, index + 1};
}

void json_place_member(struct error *err, const json_t *object, const char *key)
{
    size_t index = 0;
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach ((json_t *)object, name, unused) {
        if (strcmp(name, key) == 0)
            json_place_item(err, object, index);
        index++;
    }
    if (!err->place.container)
        err->place = (struct place_in_json){object, 0};
}

void json_place_string(struct error *err, const json_t *object, const char *key, size_t index)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_array(value))
        json_place_item(err, value, index);
    else
        json_place_member(err, object, key);
}

static int mistyped(const json_t *object, const char *key, const char *expected, struct error *err)
{
    error_format(err, ERR_USAGE, "\"%s\" must be %s", key, expected);
    return json_blame(err, object, key);
}

static int missing(const json_t *object, const char *key, enum presence presence, struct error *err)
{
    if (presence == OPTIONAL)
        return 0;
    error_format(err, ERR_USAGE, "\"%s\" is missing", key);
    return json_blame(err, object, key);
}

int json_get_text(const json_t *object, const char *key, enum presence presence, char **out,
                  struct error *err)
{
    const json_t *value = member(object, key);
    if (!value)
        return missing(object, key, presence, err);
    if (!json_is_string(value))
        return mistyped(object, key, "a string", err);
    *out = json_to_bytes(value);
    return 0;
}

int json_get_integer(const json_t *object, const char *key, enum presence presence, int64_t min,
                     int64_t max, int64_t *out, struct error *err)
{
    const json_t *value = member(object, key);
    if (!value)
        return missing(object, key, presence, err);
    int64_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < min || number > max) {
        error_format(err, ERR_USAGE, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64,
                     key, min, max);
        return json_blame(err, object, key);
    }
    *out = number;
    return 0;
}

int json_get_bool(const json_t *object, const char *key, enum presence presence, bool *out,
                  struct error *err)
{
    const json_t *value = member(object, key);
    if (!value)
        return missing(object, key, presence, err);
    if (!json_is_boolean(value))
        return mistyped(object, key, "true or false", err);
    *out = json_is_true(value);
    return 0;
}

int json_get_strings(const json_t *object, const char *key, enum presence presence,
                     struct strings *out, struct error *err)
{
    const json_t *value = member(object, key);
    if (!value)
        return missing(object, key, presence, err);
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        char *text = json_to_bytes(json_is_array(value) ? json_array_get(value, i) : value);
        if (!text)
            return mistyped(object, key, "a string or a list of strings", err);
        strings_adopt(out, text);
    }
    return 0;
}

int json_get_member(const json_t *object, const char *key, enum presence presence, json_type type,
                    json_t **out, struct error *err)
{
    json_t *value = member(object, key);
    if (!value)
        return missing(object, key, presence, err);
    if (json_typeof(value) != type)
        return mistyped(object, key, type == JSON_ARRAY ? "a list" : "an object", err);
    *out = value;
    return 0;
}

int json_expect_keys(const json_t *value, const char *const known[], struct error *err)
{
    if (!json_is_object(value))
        return error_set(err, ERR_USAGE, "expected a JSON object");
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach ((json_t *)value, key, unused) {
        size_t i = 0;
        while (known[i] && strcmp(known[i], key) != 0)
            i++;
        if (known[i])
            continue;
        CLEANUP(buf_done) struct buf names = {0};
        struct suggestion suggestion = {.typed = key};
        for (i = 0; known[i]; i++) {
            buf_printf(&names, "%s%s", i ? ", " : "", known[i]);
            suggestion_consider(&suggestion, known[i]);
        }
        CLEANUP(buf_done) struct buf near = {0};
        if (suggestion.nearest)
            buf_printf(&near, " (did you mean \"%s\"?)", suggestion.nearest);
        error_format(err, ERR_USAGE, "unknown field \"%.100s\"%s; the fields are: %s", key,
                     buf_text(&near), i ? buf_text(&names) : "none");
        return json_blame(err, value, key);
    }
    return 0;
}

const char *json_peek_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
