/* A token's own rights: ACTION:RESOURCE, each with an effect. No I/O, no clock. */
#pragma once

#include "base/json.h"
#include "policy/pattern/action.h"

#define RIGHTS_MAX 256

/* No `env` right matches a name that starts with this. */
#define RESERVED_VARIABLES "WRIT_"

struct right {
    enum effect effect;
    enum action action;
    char *application; /* the dotted name, for ACTION_APPLICATION alone */
    char *pattern;     /* in normal form, or "@set" */
};

/* The zero value allows nothing. */
struct rights {
    struct right *items;
    size_t count;
    bool unlisted_ask;  /* what no right names asks, instead of being denied */
    bool delegate_only; /* the bearer may only delegate; its descendants are unaffected */
};

/* Parses untrusted "ACTION:RESOURCE" and adds it once, literally. ERR_USAGE or ERR_TOO_LARGE. */
MUST_USE int rights_add(struct rights *rights, enum effect effect, const char *text,
                        struct error *err);

/* For rights that a person has just written: adds each of their readings, as readings.h has it. */
MUST_USE int rights_add_all(struct rights *rights, enum effect effect, const struct strings *texts,
                            struct error *err);

/* From "ask", "deny" or NULL, which is "deny". */
MUST_USE int rights_set_unlisted(struct rights *rights, const char *text, struct error *err);

/* Adds a copy of a right that is already in normal form, unless it is there. Knows no limit. */
void rights_put(struct rights *rights, const struct right *right);

/* The same for a pattern that was made for something else. Fails as rights_add does. */
MUST_USE int rights_add_checked(struct rights *rights, const struct right *right,
                                struct error *err);

/* ERR_TOO_LARGE past RIGHTS_MAX. */
MUST_USE int rights_check_count(size_t count, struct error *err);

/* Appends "ACTION:RESOURCE" for each right with this effect. */
void rights_list(const struct rights *rights, enum effect effect, struct strings *out);

/*
 * Appends the wildcard-free resources that are allowed for `action`, unescaped. Returns true if
 * they are all: no wildcard or set allows more. So "the only worktree" is true with a count of 1.
 */
bool rights_literals(const struct rights *rights, enum action action, struct strings *out);

/* The list for the `authorization_details` claim. The two flags are not part of it. */
MUST_USE json_t *rights_to_json(const struct rights *rights);

/* The same as text, as base/json_write.h adds it. A `packed` item is [EFFECT, ACTION, RESOURCES].
 */
void rights_write(struct buf *out, const char *key, const struct rights *rights, bool packed);

/* Adds the rights in such a list. */
MUST_USE int rights_from_json(const json_t *details, struct rights *rights, struct error *err);

/* `out` must be empty. */
void rights_copy(struct rights *out, const struct rights *rights);
void rights_done(struct rights *rights);
