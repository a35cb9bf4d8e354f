#include "base/formats/toml.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/text.h"

#define MAX_DEPTH 32
#define BARE_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define DATE_BYTES 10

struct toml_reader {
    const char *text;
    const char *at;
    struct error *err;
    struct map *places; /* or NULL */
};

static char *place_name(struct place_in_json place)
{
    return xasprintf("%p %zu", place.container, place.member);
}

static void note_place(const struct toml_reader *reader, struct place_in_json place, const char *at)
{
    CLEANUP(string_free) char *name = reader->places ? place_name(place) : NULL;
    if (name)
        map_at(reader->places, name)->number = (size_t)(at - reader->text);
}

static int fault(const struct toml_reader *reader, const char *cause)
{
    (void)!document_fault(span_of(reader->text), (size_t)(reader->at - reader->text), cause,
                          reader->err);
    return -1;
}

/* Takes it, and the spaces before it. */
static bool take(struct toml_reader *reader, const char *mark)
{
    reader->at += strspn(reader->at, " \t");
    bool found = text_starts_with(reader->at, mark);
    reader->at += found ? strlen(mark) : 0;
    return found;
}

static void skip_blanks(struct toml_reader *reader)
{
    while (*(reader->at += strspn(reader->at, " \t\n")) == '#')
        reader->at += strcspn(reader->at, "\n");
}

static int read_escape(struct toml_reader *reader, bool is_long, struct buf *out)
{
    static const char letters[] = "btnfre\"\\";
    static const char bytes[] = "\b\t\n\f\r\033\"\\";
    char letter = *++reader->at;
    if (letter && strchr(letters, letter)) {
        buf_add_char(out, bytes[strchr(letters, letter) - letters]);
        reader->at++;
        return 0;
    }
    if (is_long && reader->at[strspn(reader->at, " \t")] == '\n') {
        reader->at += strspn(reader->at, " \t\n");
        return 0;
    }
    size_t len = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    CLEANUP(string_free) char *digits = xstrndup(reader->at + (len > 0), len);
    unsigned long point =
        strspn(digits, "0123456789abcdefABCDEF") == len ? strtoul(digits, NULL, 16) : 0;
    if (point == 0 || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF))
        return fault(reader, "this escape is not one of TOML's; for a backslash, write two");
    utf8_append(out, (uint32_t)point);
    reader->at += 1 + len;
    return 0;
}

static int read_string(struct toml_reader *reader, struct buf *out)
{
    char quote = *reader->at;
    bool is_long = reader->at[1] == quote && reader->at[2] == quote;
    reader->at += is_long ? 3 + (reader->at[3] == '\n') : 1;
    for (;;) {
        const char *at = reader->at;
        /* One or two quotes just before the closing three belong to the text. */
        if (at[0] == quote && (!is_long || (at[1] == quote && at[2] == quote && at[3] != quote))) {
            reader->at += is_long ? 3 : 1;
            return 0;
        }
        if (!at[0] || (at[0] == '\n' && !is_long))
            return fault(reader, "a string is not closed");
        if (at[0] != '\\' || quote != '"')
            buf_add_char(out, *reader->at++);
        else if (read_escape(reader, is_long, out) < 0)
            return -1;
    }
}

static int read_key(struct toml_reader *reader, struct strings *out)
{
    do {
        reader->at += strspn(reader->at, " \t");
        size_t len = strspn(reader->at, BARE_BYTES);
        CLEANUP(buf_done) struct buf name = {0};
        if (len == 0 && *reader->at != '"' && *reader->at != '\'')
            return fault(reader, "expected a key");
        if (len == 0 && read_string(reader, &name) < 0)
            return -1;
        buf_add(&name, reader->at, len);
        reader->at += len;
        strings_add(out, buf_text(&name));
    } while (take(reader, "."));
    return 0;
}

/*
 * Goes down by the first `count` names, into the latest table of a list, and makes what is missing.
 * *depth counts lists and tables, so it is the same however a value is spelled.
 */
static int enter(struct toml_reader *reader, const struct strings *key, size_t count,
                 json_t **table, int *depth)
{
    for (size_t i = 0; i < count; i++) {
        if (!json_object_get(*table, key->items[i]))
            json_object_set_new(*table, key->items[i], json_object());
        json_t *next = json_object_get(*table, key->items[i]);
        *table = json_is_array(next) ? json_array_get(next, json_array_size(next) - 1) : next;
        if (!json_is_object(*table))
            return fault(reader, "this key has a value already, and is no table");
        if ((*depth += 1 + json_is_array(next)) > MAX_DEPTH)
            return fault(reader, "tables are nested too deeply");
    }
    return 0;
}

static json_t *number_of(const char *word)
{
    const char *base = word[0] == '0' && word[1] ? strchr("box", word[1]) : NULL;
    char *end = NULL;
    errno = 0;
    long long whole = base ? strtoll(word + 2, &end,
                                     *base == 'b'   ? 2
                                     : *base == 'o' ? 8
                                                    : 16)
                           : strtoll(word, &end, 10);
    if (!*end && isalnum((unsigned char)end[-1]))
        return errno ? NULL : json_integer(whole);
    double real = strtod(word, &end);
    return *end ? NULL : json_real(real);
}

static int read_word(struct toml_reader *reader, json_t **out)
{
    const char *at = reader->at;
    size_t len = strspn(at, BARE_BYTES "+.:");
    bool is_date =
        len >= DATE_BYTES && at[4] == '-' && at[7] == '-' && isdigit((unsigned char)at[0]);
    if (is_date && len == DATE_BYTES && at[len] == ' ' && isdigit((unsigned char)at[len + 1]))
        len += 1 + strspn(at + len + 1, BARE_BYTES "+.:");
    CLEANUP(buf_done) struct buf word = {0};
    for (size_t i = 0; i < len; i++)
        buf_add(&word, at + i, at[i] != '_');
    const char *text = buf_text(&word);
    const char *unsigned_text = text + (text[0] == '+' || text[0] == '-');
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        *out = json_boolean(text[0] == 't');
    else if (is_date || (isdigit((unsigned char)text[0]) && strchr(text, ':')) ||
             strcmp(unsigned_text, "inf") == 0 || strcmp(unsigned_text, "nan") == 0)
        *out = json_string(text);
    else if (isdigit((unsigned char)unsigned_text[0]))
        *out = number_of(text);
    if (!*out)
        return fault(reader, "expected a value; text needs quotes");
    reader->at += len;
    return 0;
}

static int read_member(struct toml_reader *reader, int depth, json_t *table);
static int read_value(struct toml_reader *reader, int depth, json_t **out);

/* The items of a list or an inline table, after its opening bracket. */
static int read_items(struct toml_reader *reader, int depth, json_t *container)
{
    const char *closing = json_is_array(container) ? "]" : "}";
    if (depth > MAX_DEPTH)
        return fault(reader, "values are nested too deeply");
    for (bool may_go_on = true; skip_blanks(reader), !take(reader, closing);) {
        CLEANUP(json_free) json_t *item = NULL;
        if (!may_go_on)
            return fault(reader, "expected a comma or a closing bracket");
        if (json_is_array(container) ? read_value(reader, depth, &item) < 0
                                     : read_member(reader, depth, container) < 0)
            return -1;
        json_array_append(container, item);
        skip_blanks(reader);
        may_go_on = take(reader, ",");
    }
    return 0;
}

/* *out starts as NULL, and is the caller's to free even after a failure. */
static int read_value(struct toml_reader *reader, int depth, json_t **out)
{
    if (take(reader, "["))
        return read_items(reader, depth + 1, *out = json_array());
    if (take(reader, "{"))
        return read_items(reader, depth + 1, *out = json_object());
    if (*reader->at != '"' && *reader->at != '\'')
        return read_word(reader, out);
    CLEANUP(buf_wipe) struct buf text = {0};
    if (read_string(reader, &text) < 0)
        return -1;
    *out = json_bytes(buf_text(&text));
    return 0;
}

static int read_member(struct toml_reader *reader, int depth, json_t *table)
{
    CLEANUP(strings_done) struct strings key = {0};
    CLEANUP(json_free) json_t *value = NULL;
    const char *start = reader->at;
    if (read_key(reader, &key) < 0 || enter(reader, &key, key.count - 1, &table, &depth) < 0)
        return -1;
    const char *name = key.items[key.count - 1];
    if (json_object_get(table, name))
        return fault(reader, "this key is set twice");
    if (!take(reader, "="))
        return fault(reader, "expected \"=\"");
    if (read_value(reader, depth, &value) < 0)
        return -1;
    note_place(reader, (struct place_in_json){table, json_object_size(table) + 1}, start);
    return json_object_set(table, name, value) < 0 ? fault(reader, "a key is not UTF-8") : 0;
}

/* After the first bracket. *table starts as the root. */
static int read_heading(struct toml_reader *reader, json_t **table, int *depth)
{
    const char *start = reader->at - 1;
    bool is_list = take(reader, "[");
    CLEANUP(strings_done) struct strings key = {0};
    *depth = is_list ? 2 : 0;
    if (read_key(reader, &key) < 0 || enter(reader, &key, key.count - is_list, table, depth) < 0)
        return -1;
    if (!take(reader, is_list ? "]]" : "]"))
        return fault(reader, "expected a closing bracket");
    if (!is_list)
        return 0;
    const char *name = key.items[key.count - 1];
    if (!json_object_get(*table, name))
        json_object_set_new(*table, name, json_array());
    json_t *list = json_object_get(*table, name);
    if (json_array_append_new(list, *table = json_object()) < 0)
        return fault(reader, "this key has a value already, and is no list");
    note_place(reader, (struct place_in_json){*table, 0}, start);
    return 0;
}

int toml_parse_placed(const char *text, struct map *places, json_t **out, struct error *err)
{
    struct toml_reader reader = {text, text, err, places};
    CLEANUP(json_free) json_t *root = json_object();
    int depth = 0;
    for (json_t *table = root; skip_blanks(&reader), *reader.at;) {
        bool is_heading = take(&reader, "[");
        table = is_heading ? root : table;
        if (is_heading ? read_heading(&reader, &table, &depth) < 0
                       : read_member(&reader, depth, table) < 0)
            return -1;
        reader.at += strspn(reader.at, " \t");
        if (!strchr("#\n", *reader.at))
            return fault(&reader, "expected the end of the line");
    }
    *out = TAKE(root);
    return 0;
}

int toml_parse(const char *text, json_t **out, struct error *err)
{
    return toml_parse_placed(text, NULL, out, err);
}

int toml_blame(const char *text, const struct map *places, struct error *err)
{
    CLEANUP(string_free) char *name = place_name(err->place);
    const struct map_value *offset = map_find(places, name);
    return offset ? document_fault(span_of(text), offset->number, err->message, err) : -1;
}
