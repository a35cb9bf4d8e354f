#include "policy/import/source.h"

#include <string.h>

#include "base/alloc.h"
#include "base/formats/toml.h"
#include "base/suggestion.h"
#include "base/text.h"

/* Standard input has no name to go by. */
static bool is_json(const struct import_file *file)
{
    const char *text = file->text;
    for (size_t len; (len = document_blank_len(text)) > 0;)
        text += len;
    return *text == '{' || text_ends_with(file->name, ".json");
}

int source_parse(const struct import_file *given, enum source_format format, struct source *out,
                 struct error *err)
{
    out->given = given;
    if (format == SOURCE_TEXT)
        return 0;
    if (format == SOURCE_JSON || is_json(given)) {
        if (document_parse(given->name, span_of(given->text), &out->json, err) < 0)
            return -1;
        out->root = out->json.root;
        return 0;
    }
    if (toml_parse_placed(given->text, &out->toml_places, &out->toml, err) < 0)
        return error_wrap(err, "%s", given->name);
    out->root = out->toml;
    return 0;
}

static char *mark_name(const json_t *object, const char *key)
{
    return xasprintf("%p %s", (const void *)object, key);
}

static void mark(struct source *file, const json_t *object, const char *key, const char *why)
{
    CLEANUP(string_free) char *name = mark_name(object, key);
    map_set_text(&file->marks, name, why);
}

json_t *source_take(struct source *file, const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (value)
        mark(file, object, key, NULL);
    return value;
}

int source_object(struct source *file, const json_t *object, const char *key, json_t **out,
                  struct error *err)
{
    source_take(file, object, key);
    return json_get_member(object, key, OPTIONAL, JSON_OBJECT, out, err);
}

int source_list(struct source *file, const json_t *object, const char *key, json_t **out,
                struct error *err)
{
    source_take(file, object, key);
    return json_get_member(object, key, OPTIONAL, JSON_ARRAY, out, err);
}

int source_text(struct source *file, const json_t *object, const char *key, char **out,
                struct error *err)
{
    source_take(file, object, key);
    return json_get_text(object, key, OPTIONAL, out, err);
}

int source_bool(struct source *file, const json_t *object, const char *key, bool *out,
                struct error *err)
{
    source_take(file, object, key);
    return json_get_bool(object, key, OPTIONAL, out, err);
}

int source_strings(struct source *file, const json_t *object, const char *key, struct strings *out,
                   struct error *err)
{
    source_take(file, object, key);
    if (json_get_strings(object, key, OPTIONAL, out, err) < 0)
        return -1;
    strings_trim(out);
    return 0;
}

int source_choice(struct source *file, const json_t *object, const char *key,
                  enum presence presence, const char *const names[], size_t *out, struct error *err)
{
    CLEANUP(string_free) char *given = NULL;
    source_take(file, object, key);
    if (json_get_text(object, key, presence, &given, err) < 0)
        return -1;
    if (!given)
        return 0;
    CLEANUP(buf_done) struct buf known = {0};
    for (size_t i = 0; names[i]; i++) {
        if (span_equals(span_trim(span_of(given)), names[i])) {
            *out = i;
            return 0;
        }
        buf_printf(&known, "%s%s", i > 0 ? ", " : "", names[i]);
    }
    error_format(err, ERR_USAGE, "\"%.100s\" cannot be \"%.100s\"; it is one of: %s", key, given,
                 buf_text(&known));
    return json_blame(err, object, key);
}

void source_skip(struct source *file, const json_t *object, const char *key, const char *why)
{
    mark(file, object, key, why);
}

int source_check_slip(const json_t *object, const char *meant, struct error *err)
{
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach ((json_t *)object, key, unused) {
        struct suggestion suggestion = {.typed = key};
        suggestion_consider(&suggestion, meant);
        if (suggestion.nearest && strcmp(key, meant) != 0) {
            suggestion_format(&suggestion, "key", err);
            return json_blame(err, object, key);
        }
    }
    return 0;
}

void source_place(const struct source *file, struct error *err)
{
    if (file->json.root) {
        document_place(&file->json, err);
        return;
    }
    toml_blame(file->given->text, &file->toml_places, err);
    error_format_context(err, "%s", file->given->name);
}

/* Names keys alone: a value may be a secret. */
static void report_below(const struct source *file, const json_t *value, struct buf *path,
                         struct draft *draft)
{
    size_t len = path->len;
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_printf(path, "[%zu]", i + 1);
        report_below(file, json_array_get(value, i), path, draft);
        buf_truncate(path, len);
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)value, key, member) {
        CLEANUP(string_free) char *name = mark_name(value, key);
        const struct map_value *state = map_find(&file->marks, name);
        const char *quote = strchr(key, '.') || !key[0] ? "\"" : "";
        buf_printf(path, "%s%s%.200s%s", value == file->root ? "" : ".", quote, key, quote);
        if (state && !state->text)
            report_below(file, member, path, draft);
        else
            draft_report(draft, OUTCOME_DROPPED, buf_text(path),
                         state ? state->text : "a policy has no such setting");
        buf_truncate(path, len);
    }
}

void source_report_unread(const struct source *file, struct draft *draft)
{
    CLEANUP(buf_done) struct buf path = {0};
    draft_enter(draft, file->given);
    report_below(file, file->root, &path, draft);
}

void source_done(struct source *file)
{
    document_done(&file->json);
    json_free(&file->toml);
    map_done(&file->toml_places);
    map_done(&file->marks);
}
