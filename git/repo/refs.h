/*
 * Refs in git's files format, read without a process. The directory may be hostile: what is not a
 * well-formed ref is absent. A value is an object id, or "ref: NAME".
 */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define REFS_MAX_BYTES (256 << 20)
#define REFS_BRANCHES "refs/heads/"

struct ref {
    char *name;
    char *value;
};

/* Sorted by name, except between refs_add and refs_sort. */
struct refs {
    struct ref *items;
    size_t count;
};

void refs_add(struct refs *refs, const char *name, const char *value);

/* Of two with one name, the first added stays. */
void refs_sort(struct refs *refs);

/* NULL if there is none. */
const char *refs_get(const struct refs *refs, const char *name);

void refs_done(struct refs *refs);

/* Appends the refs in a file of lines "VALUE NAME", as packed-refs is. A missing one is empty. */
MUST_USE int refs_read_packed(int top, const char *path, struct refs *out, struct error *err);

/* Appends the loose refs, from those directories for which `enter` says so. */
MUST_USE int refs_read_loose(int top, bool (*enter)(const char *path), struct refs *out,
                             struct error *err);

/* Both, sorted. */
MUST_USE int refs_read(int top, bool (*enter)(const char *path), struct refs *out,
                       struct error *err);

/* Appends such lines. */
void refs_format(struct buf *out, const struct refs *refs);

/* The object id of one ref, or NULL if it has none. The caller owns it. */
MUST_USE int refs_resolve(int top, const char *name, char **out, struct error *err);

struct head {
    char *branch; /* a full name; NULL if detached */
    char *commit; /* NULL if unborn */
};

/* Reads HEAD in `admin` and its branch in `common`. ERR_NOT_FOUND if HEAD is damaged. */
MUST_USE int refs_read_head(int admin, int common, struct head *out, struct error *err);

void head_done(struct head *head);

bool refs_is_object_id(struct span text);

/* "main" for "refs/heads/main". */
const char *refs_short_name(const char *branch);
