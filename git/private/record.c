#include "git/private/record.h"

#include <stddef.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "git/repo/config.h"

#define STATE_FORMAT 1
#define STATE_FILE_MAX_BYTES (256 << 20)

/* A member that is a `char *` or a `struct strings`. Each table ends with a NULL name. */
struct record_field {
    const char *name;
    size_t offset;
    bool is_list;
};

#define FIELD(type, member)                                                                      \
    {                                                                                            \
#member, offsetof(struct type, member),                                                  \
            __builtin_types_compatible_p(__typeof__(((struct type *)0)->member), struct strings) \
    }

static const struct record_field record_fields[] = {
    FIELD(record, admin),       FIELD(record, branch),     FIELD(record, synced),
    FIELD(record, intent_old),  FIELD(record, intent_new), FIELD(record, intent_pack),
    FIELD(record, intent_side), FIELD(record, sides),      FIELD(record, shown_index),
    FIELD(record, staged),      FIELD(record, hidden),     FIELD(record, skipped),
    FIELD(record, layered),     FIELD(record, frozen_at),  {0},
};

static const struct record_field settings_fields[] = {
    FIELD(settings, sources),
    FIELD(settings, stamp),
    FIELD(settings, object_format),
    FIELD(settings, config),
    FIELD(settings, sparse),
    FIELD(settings, ignore_file),
    FIELD(settings, attributes_file),
    FIELD(settings, hooks),
    FIELD(settings, hooks_path),
    FIELD(settings, lfs_objects),
    FIELD(settings, object_stores),
    FIELD(settings, obeyed),
    FIELD(settings, filters),
    FIELD(settings, hook_names),
    FIELD(settings, hooks_have_links),
    FIELD(settings, promisors),
    FIELD(settings, keyed),
    FIELD(settings, keyed_clean),
    FIELD(settings, keyed_smudge),
    {0},
};

static const struct record_field cache_fields[] = {
    FIELD(cache, installed_stamp),
    FIELD(cache, shallow_stamp),
    FIELD(cache, ref_directories),
    FIELD(cache, refs_stamp),
    FIELD(cache, index_stamp),
    FIELD(cache, index_digest),
    FIELD(cache, gitlinks),
    FIELD(cache, hidden_stamp),
    FIELD(cache, staged_stamp),
    FIELD(cache, staged_paths),
    FIELD(cache, pins_stamp),
    FIELD(cache, pinned_work),
    FIELD(cache, fetched_base),
    FIELD(cache, followed_stamp),
    FIELD(cache, sides_stamp),
    FIELD(cache, side_work),
    {0},
};

static int fields_read(const struct record_field *field, const json_t *object, void *value,
                       struct error *err)
{
    for (; field->name; field++) {
        void *member = (char *)value + field->offset;
        if ((field->is_list ? json_get_strings(object, field->name, OPTIONAL, member, err)
                            : json_get_text(object, field->name, OPTIONAL, member, err)) < 0)
            return -1;
    }
    return 0;
}

static void fields_write(const struct record_field *field, const void *value, json_t *object)
{
    for (; field->name; field++) {
        const void *member = (const char *)value + field->offset;
        if (field->is_list && ((const struct strings *)member)->count > 0)
            json_put(object, field->name, json_from_strings(member));
        else if (!field->is_list && *(char *const *)member)
            json_put(object, field->name, json_bytes(*(char *const *)member));
    }
}

static void fields_done(const struct record_field *field, void *value)
{
    for (; field->name; field++) {
        void *member = (char *)value + field->offset;
        if (field->is_list)
            strings_done(member);
        else
            string_free(member);
    }
}

static int document_load(const char *state, const char *name, json_t **out, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(state, name);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *document = NULL;
    int64_t format = 0;
    if (file_read(path, STATE_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    if (json_parse(buf_span(&text), &document, err) < 0 ||
        json_get_integer(document, "format", REQUIRED, 1, INT32_MAX, &format, err) < 0)
        return error_wrap(err, "%s is damaged; remove it to start again from the real branch",
                          path);
    if (format != STATE_FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "%s was written by a newer Writ; upgrade", path);
    *out = TAKE(document);
    return 0;
}

static int document_save(const char *state, const char *name, json_t *document,
                         enum durability durability, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(state, name);
    CLEANUP(buf_done) struct buf text = {0};
    json_put(document, "format", json_integer(STATE_FORMAT));
    json_write(&text, document);
    return file_replace(path, buf_span(&text), durability, err);
}

int record_load(const char *state, struct record *out, struct error *err)
{
    record_done(out);
    CLEANUP(json_free) json_t *document = NULL;
    if (document_load(state, "record.json", &document, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return fields_read(record_fields, document, out, err);
}

void cache_load(const char *state, struct cache *out)
{
    cache_done(out);
    CLEANUP(json_free) json_t *document = NULL;
    struct error ignored;
    if (document_load(state, "cache.json", &document, &ignored) < 0 ||
        fields_read(settings_fields, document, &out->settings, &ignored) < 0 ||
        fields_read(cache_fields, document, out, &ignored) < 0)
        cache_done(out);
}

int record_save(const char *state, const struct record *record, struct error *err)
{
    CLEANUP(json_free) json_t *document = json_object();
    fields_write(record_fields, record, document);
    return document_save(state, "record.json", document, FILE_DURABLE, err);
}

int cache_save(const char *state, const struct cache *cache, struct error *err)
{
    CLEANUP(json_free) json_t *document = json_object();
    fields_write(settings_fields, &cache->settings, document);
    fields_write(cache_fields, cache, document);
    return document_save(state, "cache.json", document, FILE_CACHED, err);
}

void record_done(struct record *record)
{
    fields_done(record_fields, record);
}

void settings_format_core(struct buf *out, const struct settings *settings)
{
    bool extended = strcmp(settings->object_format, "sha1") != 0;
    config_format(out, "core.repositoryformatversion", extended ? "1" : "0");
    if (extended)
        config_format(out, "extensions.objectformat", settings->object_format);
}

void settings_done(struct settings *settings)
{
    fields_done(settings_fields, settings);
}

void cache_done(struct cache *cache)
{
    settings_done(&cache->settings);
    fields_done(cache_fields, cache);
}
