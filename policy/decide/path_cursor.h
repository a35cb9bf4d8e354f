/*
 * Applies path rules one directory at a time. A cursor knows the access at its path, and whether
 * anything below could differ, so that a walk enters only the directories that matter. No I/O.
 */
#pragma once

#include "policy/decide/path_rules.h"

/* A rule that has matched the path so far. */
struct thread {
    const struct path_rule *rule;
    const char *rest;     /* the segments still to match */
    uint32_t segment_len; /* of the first of them */
    bool floating;        /* here only by "**", and so in every directory around */

    /* Inside its rule's table it stands for a range, with one next segment unless it is wide. */
    bool is_wide; /* `rest` is then a star */
    uint16_t offset;
    uint32_t first;
    uint32_t end;
};

/* Appends what is left of each pattern that it stands for. */
void thread_list_rests(const struct thread *thread, struct strings *out);

/* The zero value is safe to pass to cursor_done. */
struct cursor {
    const struct path_rules *rules;
    struct thread *threads;
    size_t thread_count;
    size_t capacity;
    bool floats;      /* every thread does, so a name that none of them matches changes nothing */
    uint64_t reading; /* the layers that allow it */
    uint64_t writing;
    bool baseline;
    const struct path_rule *reserved;
    const struct path_rule *read_denial;
    const struct path_rule *write_denial;
    /* These wait for cursor_settle, and cursor_access does not count them. */
    const struct path_rule *personal_read;
    const struct path_rule *personal_write;
    const struct path_rule *obeyed;
    const struct path_rule *hooks;
};

/* `path` is absolute and normal. */
void cursor_start(const struct path_rules *rules, const char *path, struct cursor *out);

/* Reuses the memory of *out, which is zero or an earlier cursor other than `parent`. */
void cursor_step(const struct cursor *parent, const char *name, struct cursor *out);

/* Whether a rule matches the name here other than by "**". */
bool cursor_expects(const struct cursor *cursor, const char *name);

void cursor_descend(struct cursor *cursor, const char *relative_path);

void cursor_copy(const struct cursor *cursor, struct cursor *out);

/* What rules depend on and a name does not tell. Paths are absolute. */
struct path_facts {
    bool (*hints_at_dependency)(const char *name);          /* cheap */
    bool (*in_dependency)(void *context, const char *path); /* or the folder itself */
    bool (*is_personal)(void *context, const char *path);   /* false if it is missing */
    void *context;
};

/* For a cursor in a dependency folder: drops the rules that spare those. */
void cursor_spare(struct cursor *cursor);

/*
 * Applies the rules that depend on facts to the cursor's own `path`, and asks only for those that
 * matter. After this, `obeyed` and `hooks` hold if they are set. A directory is never personal.
 */
void cursor_settle(struct cursor *cursor, const struct path_facts *facts, const char *path);

/* For a settled cursor: whether a rule on personal files holds here. */
static inline bool cursor_is_personal(const struct cursor *cursor)
{
    return (cursor->personal_read && cursor->personal_read == cursor->read_denial) ||
           (cursor->personal_write && cursor->personal_write == cursor->write_denial);
}

static inline const struct path_rule *cursor_obeyed(const struct cursor *cursor)
{
    return cursor->hooks ? cursor->hooks : cursor->obeyed;
}

/* Whether a deny is part-way through its pattern here, and not just anywhere. */
bool cursor_nears_deny(const struct cursor *cursor);

enum access cursor_access(const struct cursor *cursor);

/* Whether some path below has more access. */
bool cursor_may_rise(const struct cursor *cursor);

bool thread_denies(const struct thread *thread);

/* Appends the names in this directory that need a look. False if any name might. */
MUST_USE bool cursor_names(const struct cursor *cursor, struct strings *names);

void cursor_done(struct cursor *cursor);
