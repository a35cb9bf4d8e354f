/*
 * A user's JSON file with comments, changed where they stand. Each edit goes to the tree and to the
 * text, so that order, layout and comments stay, and removing an item undoes adding it.
 */
#pragma once

#include "base/json.h"

/* The zero value is safe to pass to jsonc_done. */
struct jsonc {
    char *path;      /* with links followed */
    json_t *root;    /* change it only through the functions below */
    struct buf text; /* UTF-8, with \n */
    bool has_mark;   /* a byte-order mark */
    bool has_crlf;
};

/* A missing or blank file is an empty object. `path` is absolute. */
MUST_USE int jsonc_open(const char *path, struct jsonc *out, struct error *err);

/* Each takes the reference to `value`. `container` is in the tree. */
void jsonc_add_member(struct jsonc *file, json_t *container, const char *key, json_t *value);
void jsonc_insert(struct jsonc *file, json_t *container, size_t index, json_t *value);

/* Removes an object or a list that is in the tree. */
void jsonc_remove(struct jsonc *file, const json_t *item);

/* Keeps the file's mode, owner and links. Changes nothing unless the text reads as the tree. */
MUST_USE int jsonc_save(const struct jsonc *file, struct error *err);

void jsonc_done(struct jsonc *file);
