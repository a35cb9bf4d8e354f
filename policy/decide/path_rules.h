/*
 * A grant's read and write rules, anchored at real paths and applied one directory at a time. A
 * cursor knows the access at its path, and whether anything below could differ, so that a walk
 * enters only the directories that matter. No I/O.
 */
#pragma once

#include "base/map.h"
#include "policy/decide/grant.h"

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE };

enum path_role {
    ROLE_DENY_READ,
    ROLE_DENY_WRITE,
    ROLE_RESERVED, /* Writ's own: hidden from any walk that does not start at or below it */
    ROLE_ALLOW_READ,
    ROLE_ALLOW_WRITE,
    ROLE_BASELINE,   /* readable without an allow */
    ROLE_NOT_OBEYED, /* ends what a DENY_OBEYED above it has begun */
};

/* What a deny holds back. */
enum deny_kind {
    DENY_EVERYTHING,
    DENY_PERSONAL, /* only the user's own files */
    DENY_OBEYED,   /* files that the host's tools obey, outside dependency folders */
    DENY_HOOKS,    /* the same for the host's git, wherever they are */
};

struct path_rule {
    enum path_role role;
    bool asks;       /* the grant only asks first */
    bool blanks;     /* a file that it hides reads as empty, since git stops at one that fails */
    bool of_project; /* it comes from the repository's writ.json */
    char *pattern;   /* absolute */
    uint64_t layer;  /* an allow's, as one bit */
    unsigned hops;   /* the links through which a deny was carried here */
    enum deny_kind kind;
    const char *why; /* static text, for a rule of Writ's own; else NULL */

    /* If it has a table, the rule stands for all of these below `pattern`, which is literal. */
    struct rule_range below;
};

/* With no layers, as in the zero value, whatever is not denied is writable. */
struct path_rules {
    struct path_rule *items;
    size_t count;
    uint64_t layers;
    struct map known; /* for a policy may have a hundred thousand rules */
};

/* Adds the rule unless it is there, and says whether it did. Invalidates cursors. */
bool path_rules_add(struct path_rules *rules, struct path_rule rule);

/* The same with the pattern `below`, which may be "", under the literal `path`. */
void path_rules_add_at(struct path_rules *rules, const char *path, const char *below,
                       struct path_rule rule);

/* The installations that are on PATH or active. Paths are absolute, and real up to their last name.
 */
struct toolchains {
    struct strings paths; /* what TOOLCHAINS_FOUND stands for */
    struct strings tops;  /* where an installation may keep credentials */
    struct strings bare;  /* among `paths`: a Python's `lib`, which is shown without its packages */
};

/* An ask counts as a deny here. path_judge.h tells the two apart. `toolchains` may be NULL. */
MUST_USE int path_rules_add_grant(struct path_rules *rules, const struct grant *grant,
                                  const char *root, const char *home,
                                  const struct toolchains *toolchains, bool omits_caches,
                                  struct error *err);

/* Whether it allows a directory of SET_CACHES that a run gets copy-on-write. */
bool path_rules_is_cache(const struct rule *rule);

/* Appends each segment that follows a "**", apart from those in tables. */
void path_rules_list_sought(const struct path_rules *rules, struct strings *out);

void path_rules_done(struct path_rules *rules);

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
