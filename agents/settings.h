/* An agent's settings as a JSON object, whatever their file's format. A path is like a.b.c. */
#pragma once

#include "base/json.h"

/* Borrowed, or NULL. */
json_t *settings_get(json_t *settings, const char *path);

/* The object at `path`, which is made in the place of anything else there. Borrowed. */
json_t *settings_table(json_t *settings, const char *path);

/* Takes the reference to `value`. */
void settings_set(json_t *settings, const char *path, json_t *value);

void settings_remove(json_t *settings, const char *path);

bool settings_are_toml(const char *file);

/* Appends the text for a file of that name. */
void settings_format(const char *file, json_t *settings, struct buf *out);
