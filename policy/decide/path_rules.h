/*
 * A grant's read and write rules, anchored at real paths and applied one directory at a time. A
 * cursor knows the access at its path, and whether anything below could differ, so that a walk
 * enters only the directories that matter. No I/O.
 */
#pragma once

#include "policy/grant.h"

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE };

enum path_role {
    ROLE_DENY_READ,
    ROLE_DENY_WRITE,
    ROLE_RESERVED, /* Writ's own: hidden from any walk that does not start at or below it */
    ROLE_ALLOW_READ,
    ROLE_ALLOW_WRITE,
    ROLE_BASELINE, /* readable without an allow */
};

struct path_rule {
    enum path_role role;
    char *pattern;  /* absolute */
    uint64_t layer; /* an allow's, as one bit */
    unsigned hops;  /* the links through which a deny was carried here */
};

/* With no layers, as in the zero value, whatever is not denied is writable. */
struct path_rules {
    struct path_rule *items;
    size_t count;
    uint64_t layers;
    json_t *known; /* a set, for a policy may have a hundred thousand rules */
};

/* Adds the rule unless it is there, and says whether it did. Invalidates cursors. */
bool path_rules_add(struct path_rules *rules, struct path_rule rule);

/* The same for one path, taken literally. */
void path_rules_add_path(struct path_rules *rules, enum path_role role, const char *path);

/* An ask counts as a deny, since nobody can approve a path in mid-run. */
MUST_USE int path_rules_add_grant(struct path_rules *rules, const struct grant *grant,
                                  const char *root, const char *home, struct error *err);

void path_rules_done(struct path_rules *rules);

/* A rule that has matched the path so far. */
struct thread {
    const struct path_rule *rule;
    const char *rest;   /* the segments still to match */
    size_t segment_len; /* of the first of them */
    bool floating;      /* here only by "**", and so in every directory around */
};

/* The zero value is safe to pass to cursor_done. */
struct cursor {
    const struct path_rules *rules;
    struct thread *threads;
    size_t thread_count;
    size_t capacity;
    uint64_t reading; /* the layers that allow it */
    uint64_t writing;
    bool baseline;
    bool reserved;
    const struct path_rule *read_denial;
    const struct path_rule *write_denial;
};

/* `path` is absolute and normal. */
void cursor_start(const struct path_rules *rules, const char *path, struct cursor *out);

/* Reuses the memory of *out, which is zero or an earlier cursor other than `parent`. */
void cursor_step(const struct cursor *parent, const char *name, struct cursor *out);

void cursor_descend(struct cursor *cursor, const char *relative_path);

enum access cursor_access(const struct cursor *cursor);

/* Whether some path below has more access. */
bool cursor_may_rise(const struct cursor *cursor);

bool thread_denies(const struct thread *thread);

/* Appends the names in this directory that need a look. False if any name might. */
MUST_USE bool cursor_names(const struct cursor *cursor, struct strings *names);

void cursor_done(struct cursor *cursor);
