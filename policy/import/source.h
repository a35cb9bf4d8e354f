/*
 * One file of another tool. It remembers each key that was read, so that all the others, at any
 * depth, are reported whatever a reader knows of them.
 */
#pragma once

#include "base/formats/document.h"
#include "base/map.h"
#include "policy/import/draft.h"

enum source_format { SOURCE_TEXT, SOURCE_JSON, SOURCE_JSON_OR_TOML };

/* The zero value is safe to pass to source_done. */
struct source {
    const struct import_file *given;
    const json_t *root; /* NULL for SOURCE_TEXT */
    struct document json;
    json_t *toml;
    struct map toml_places;
    struct map marks; /* by object and key: no text if it was read, or why it was not */
};

MUST_USE int source_parse(const struct import_file *given, enum source_format format,
                          struct source *out, struct error *err);

/* Borrows a member, or gives NULL, and counts it as read. The keys inside it are not. */
json_t *source_take(struct source *file, const json_t *object, const char *key);

/* The same as the getters of json.h, for an OPTIONAL member. `object` may be NULL. */
MUST_USE int source_object(struct source *file, const json_t *object, const char *key, json_t **out,
                           struct error *err);
MUST_USE int source_list(struct source *file, const json_t *object, const char *key, json_t **out,
                         struct error *err);
MUST_USE int source_text(struct source *file, const json_t *object, const char *key, char **out,
                         struct error *err);
MUST_USE int source_bool(struct source *file, const json_t *object, const char *key, bool *out,
                         struct error *err);

/* Each is trimmed. */
MUST_USE int source_strings(struct source *file, const json_t *object, const char *key,
                            struct strings *out, struct error *err);

/* A member that is one of `names`, which ends in NULL. *out is its index. */
MUST_USE int source_choice(struct source *file, const json_t *object, const char *key,
                           enum presence presence, const char *const names[], size_t *out,
                           struct error *err);

/* Has a member, if it is there, reported with this reason in place of the usual one. */
void source_skip(struct source *file, const json_t *object, const char *key, const char *why);

/* Fails if the object has a key that looks like a slip for `meant`, which holds something back. */
MUST_USE int source_check_slip(const json_t *object, const char *meant, struct error *err);

/* Puts the file's name, and the line and column if it has a place, before an error. Gives -1. */
#define source_blame(file, err) (source_place(file, err), error_failure())
void source_place(const struct source *file, struct error *err);

void source_report_unread(const struct source *file, struct draft *draft);
void source_done(struct source *file);
