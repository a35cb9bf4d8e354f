#include "base/json_plain.h"

#include <string.h>

#include "base/alloc.h"

#define MAX_DEPTH 16
#define MAX_DIGITS 18

/* Each function consumes what it has read from *rest. */

static void skip(struct span *rest, size_t len)
{
    *rest = (struct span){rest->data + len, rest->len - len};
}

static bool take(struct span *rest, char wanted)
{
    while (rest->len > 0 && (rest->data[0] == ' ' || rest->data[0] == '\n'))
        skip(rest, 1);
    bool found = rest->len > 0 && rest->data[0] == wanted;
    skip(rest, found);
    return found;
}

static bool take_word(struct span *rest, const char *word)
{
    bool found = span_starts_with(*rest, word);
    skip(rest, found ? strlen(word) : 0);
    return found;
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static struct span take_plain(struct span *rest)
{
    struct span plain = {rest->data, 0};
    while (plain.len < rest->len && is_plain(rest->data[plain.len]))
        plain.len++;
    skip(rest, plain.len);
    return plain;
}

/* Gives the byte that it stands for, or 0. */
static char take_escape(struct span *rest)
{
    static const char *const escapes[][2] = {
        {"\\n", "\n"}, {"\\t", "\t"}, {"\\\"", "\""}, {"\\\\", "\\"}};
    for (size_t i = 0; i < COUNT(escapes); i++)
        if (take_word(rest, escapes[i][0]))
            return escapes[i][1][0];
    return 0;
}

/* After its opening quote. */
static json_t *take_string(struct span *rest)
{
    struct span plain = take_plain(rest);
    if (take_word(rest, "\""))
        return json_stringn_nocheck(plain.data, plain.len);
    CLEANUP(buf_wipe) struct buf text = {0};
    buf_add(&text, plain.data, plain.len);
    for (char byte; (byte = take_escape(rest));) {
        buf_add_char(&text, byte);
        plain = take_plain(rest);
        buf_add(&text, plain.data, plain.len);
    }
    return take_word(rest, "\"") ? json_stringn_nocheck(text.data, text.len) : NULL;
}

/* A fraction or an exponent is left behind, where it is no comma or bracket. */
static json_t *take_number(struct span *rest)
{
    json_int_t number = 0;
    size_t len = 0;
    for (; len < rest->len && len < MAX_DIGITS && rest->data[len] >= '0' && rest->data[len] <= '9';
         len++)
        number = number * 10 + (rest->data[len] - '0');
    if (len == 0 || (len > 1 && rest->data[0] == '0'))
        return NULL;
    skip(rest, len);
    return json_integer(number);
}

static json_t *take_value(struct span *rest, int depth);

static json_t *take_array(struct span *rest, int depth)
{
    CLEANUP(json_decrefp) json_t *array = json_array();
    if (take(rest, ']'))
        return TAKE(array);
    do {
        if (json_array_append_new(array, take_value(rest, depth)) < 0)
            return NULL;
    } while (take(rest, ','));
    return take(rest, ']') ? TAKE(array) : NULL;
}

static json_t *take_object(struct span *rest, int depth)
{
    CLEANUP(json_decrefp) json_t *object = json_object();
    if (take(rest, '}'))
        return TAKE(object);
    size_t count = 0;
    do {
        if (!take(rest, '"'))
            return NULL;
        CLEANUP(string_free) char *key = span_dup(take_plain(rest));
        if (!take_word(rest, "\"") || !take(rest, ':') ||
            json_object_set_new_nocheck(object, key, take_value(rest, depth)) < 0)
            return NULL;
        count++;
    } while (take(rest, ','));
    bool has_duplicate = json_object_size(object) != count;
    return !has_duplicate && take(rest, '}') ? TAKE(object) : NULL;
}

static json_t *take_value(struct span *rest, int depth)
{
    if (take(rest, '"'))
        return take_string(rest);
    if (depth < MAX_DEPTH && take(rest, '{'))
        return take_object(rest, depth + 1);
    if (depth < MAX_DEPTH && take(rest, '['))
        return take_array(rest, depth + 1);
    if (take_word(rest, "true"))
        return json_true();
    if (take_word(rest, "false"))
        return json_false();
    return take_word(rest, "null") ? json_null() : take_number(rest);
}

json_t *json_parse_plain(struct span text)
{
    CLEANUP(json_decrefp)
    json_t *object = text.len > 0 && take(&text, '{') ? take_object(&text, 1) : NULL;
    return text.len == 0 ? TAKE(object) : NULL;
}
