#include "agents/settings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"

json_t *settings_get(json_t *settings, const char *path)
{
    struct span rest = span_of(path);
    for (struct span part; span_next(&rest, '.', &part);) {
        CLEANUP(string_free) char *key = span_dup(part);
        settings = json_object_get(settings, key);
    }
    return settings;
}

json_t *settings_table(json_t *settings, const char *path)
{
    struct span rest = span_of(path);
    for (struct span part; span_next(&rest, '.', &part);) {
        CLEANUP(string_free) char *key = span_dup(part);
        if (!json_is_object(json_object_get(settings, key)))
            json_object_set_new(settings, key, json_object());
        settings = json_object_get(settings, key);
    }
    return settings;
}

/* Gives the path of the table, and leaves the last key in *key. */
static char *split(const char *path, const char **key)
{
    const char *dot = strrchr(path, '.');
    *key = dot ? dot + 1 : path;
    return xstrndup(path, dot ? (size_t)(dot - path) : 0);
}

void settings_set(json_t *settings, const char *path, json_t *value)
{
    const char *key = NULL;
    CLEANUP(string_free) char *table = split(path, &key);
    json_put(settings_table(settings, table), key, value);
}

void settings_remove(json_t *settings, const char *path)
{
    const char *key = NULL;
    CLEANUP(string_free) char *table = split(path, &key);
    json_object_del(settings_get(settings, table), key);
}

bool settings_are_toml(const char *file)
{
    return text_ends_with(file, ".toml");
}

static void write_toml_text(const char *text, struct buf *out)
{
    buf_add_char(out, '"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || strchr("\"\\\x7f", *text))
            buf_printf(out, "\\u%04X", (unsigned)*text);
        else
            buf_add_char(out, *text);
    }
    buf_add_char(out, '"');
}

static void write_toml_key(const char *key, struct buf *out)
{
    if (key[0] && !key[strspn(key, NAME_ALNUM "_-")])
        buf_add_text(out, key);
    else
        write_toml_text(key, out);
}

static void write_toml_value(json_t *value, struct buf *out)
{
    const char *key = NULL;
    json_t *inner = NULL;
    size_t i = 0;
    if (json_is_object(value)) {
        buf_add_char(out, '{');
        json_object_foreach (value, key, inner) {
            buf_add_text(out, i++ ? ", " : "");
            write_toml_key(key, out);
            buf_add_text(out, " = ");
            write_toml_value(inner, out);
        }
        buf_add_char(out, '}');
    } else if (json_is_array(value)) {
        buf_add_char(out, '[');
        json_array_foreach (value, i, inner) {
            buf_add_text(out, i ? ", " : "");
            write_toml_value(inner, out);
        }
        buf_add_char(out, ']');
    } else if (json_is_string(value)) {
        write_toml_text(json_string_value(value), out);
    } else {
        json_write(out, value);
    }
}

static void write_toml_members(json_t *table, bool with_tables, struct buf *out)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (table, key, value) {
        if (json_is_object(value) && !with_tables)
            continue;
        write_toml_key(key, out);
        buf_add_text(out, " = ");
        write_toml_value(value, out);
        buf_add_char(out, '\n');
    }
}

void settings_format(const char *file, json_t *settings, struct buf *out)
{
    if (!settings_are_toml(file)) {
        json_write_pretty(out, settings);
        return;
    }
    write_toml_members(settings, false, out);
    const char *key = NULL;
    json_t *table = NULL;
    json_object_foreach (settings, key, table) {
        if (!json_is_object(table))
            continue;
        buf_add_text(out, "\n[");
        write_toml_key(key, out);
        buf_add_text(out, "]\n");
        write_toml_members(table, true, out);
    }
}
