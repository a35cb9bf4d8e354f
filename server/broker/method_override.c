#include "server/broker/method_override.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/strings.h"

/* More than any name below, and than a part's header needs before one. */
#define NAME_ROOM 32

/*
 * A parameter's name as a lenient server has it. PHP reads "." and " " as "_". Rack skips the
 * brackets before it, and ends it at the next one.
 */
struct name {
    char text[NAME_ROOM];
    size_t len;
};

static void name_add(struct name *name, long byte)
{
    int ascii = byte > 0x7f ? '?' : (int)byte;
    if (name->len + 1 == NAME_ROOM || (name->len == 0 && strchr(" +[]", ascii)))
        return;
    name->text[name->len++] = (char)(strchr("[]", ascii)     ? 0
                                     : strchr("-. +", ascii) ? '_'
                                                             : tolower(ascii));
}

static bool name_overrides(const struct name *name)
{
    /* Google's servers take any header from $httpHeaders. */
    for (const char *const *each =
             LIST("_method", "_httpmethod", "$httpmethod", "$httpheaders", "x_http_method",
                  "x_http_method_override", "x_method_override");
         name->len > 0 && *each; each++)
        if (name->text[0] == **each && strcmp(name->text, *each) == 0)
            return true;
    return false;
}

/* The value of so many hex digits at `at`, or -1. */
static long hex_at(struct span text, size_t at, size_t digits)
{
    char copy[sizeof("ffff")] = {0};
    for (size_t i = 0; i < digits; i++) {
        if (at + i >= text.len || !isxdigit((unsigned char)text.data[at + i]))
            return -1;
        copy[i] = text.data[at + i];
    }
    return strtol(copy, NULL, 16);
}

bool method_override_in_query(struct span query)
{
    struct name name = {0};
    bool in_value = false;
    for (size_t i = 0; i < query.len; i++) {
        unsigned char byte = (unsigned char)query.data[i];
        if (byte == '=' && !in_value && name_overrides(&name))
            return true;
        if (byte == '&' || byte == ';' || byte == '?' || byte == '=') {
            in_value = byte == '=';
            name = (struct name){0};
        } else if (!in_value) {
            long escaped = byte == '%' ? hex_at(query, i + 1, 2) : -1;
            name_add(&name, escaped < 0 ? byte : escaped);
            i += escaped < 0 ? 0 : 2;
        }
    }
    return false;
}

/* Gives the place of the quote that ends the string which starts at `start`, or the text's end. */
static size_t end_of_string(struct span json, size_t start)
{
    for (const char *quote = json.data + start;
         (quote = memchr(quote + 1, '"', (size_t)(json.data + json.len - quote - 1)));) {
        size_t backslashes = 0;
        while (*(quote - backslashes - 1) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return (size_t)(quote - json.data);
    }
    return json.len;
}

static bool key_overrides(struct span key)
{
    struct name name = {0};
    for (size_t i = 0; i < key.len && name.len + 1 < NAME_ROOM; i++) {
        bool is_escape = key.data[i] == '\\' && i + 1 < key.len && key.data[i + 1] == 'u';
        long escaped = is_escape ? hex_at(key, i + 2, 4) : -1;
        name_add(&name, escaped < 0 ? (unsigned char)key.data[i] : escaped);
        i += escaped < 0 ? 0 : strlen("u0000");
    }
    return name_overrides(&name);
}

/* Only the outermost object counts. Parsing the body would take many times its size in memory. */
static bool is_in_json(struct span json)
{
    long depth = 0;
    struct span last_string = {0};
    for (size_t i = 0; i < json.len; i++) {
        char byte = json.data[i];
        depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        if (byte == '"') {
            size_t end = end_of_string(json, i);
            last_string = (struct span){json.data + i + 1, end - i - 1};
            i = end;
        } else if (byte == ':' && depth == 1) {
            if (key_overrides(last_string))
                return true;
            last_string.len = 0;
        }
    }
    return false;
}

/* Whether a part's name may follow the byte at `at`. Rack takes Content-ID for a missing name. */
static bool precedes_name(struct span body, size_t at)
{
    if (body.data[at] != '=' && body.data[at] != ':')
        return false;
    const char *label = body.data[at] == '=' ? "name" : "Content-ID";
    size_t len = strlen(label);
    while (at > len && strchr("* \t", body.data[at - 1]))
        at--;
    return at >= len && strncasecmp(body.data + at - len, label, len) == 0;
}

/* Servers differ on where a part's headers end, so its name counts wherever it stands. */
static bool is_in_multipart(struct span body)
{
    for (size_t i = 0; i < body.len; i++) {
        if (!precedes_name(body, i))
            continue;
        struct name name = {0};
        for (size_t at = i + 1; at < body.len && name.len + 1 < NAME_ROOM; at++) {
            char byte = body.data[at];
            if (byte == body.data[i] || strchr(name.len > 0 ? ";\r\n\"" : ";", byte))
                break;
            long escaped = byte == '%' ? hex_at(body, at + 1, 2) : -1;
            if (byte == '\'' && !name_overrides(&name))
                name = (struct name){0}; /* as in name*=utf-8''_method */
            else if (!strchr("\"'\\ \t\r\n", byte))
                name_add(&name, escaped < 0 ? (unsigned char)byte : escaped);
            at += escaped < 0 ? 0 : 2;
        }
        if (name_overrides(&name))
            return true;
    }
    return false;
}

/* Rack reads a body as a plain form if it has no type, or a multipart one with no boundary. */
bool method_override_reads_form(const char *type)
{
    return !type || !type[0] || strcasestr(type, "urlencoded") || strcasestr(type, "multipart");
}

bool method_override_in_body(const char *type, struct span body)
{
    return (method_override_reads_form(type) && method_override_in_query(body)) ||
           (type && strcasestr(type, "json") && is_in_json(body)) ||
           (type && strcasestr(type, "multipart") && is_in_multipart(body));
}
