/* A grant's read and write rules, anchored at real paths. path_cursor.h applies them. No I/O. */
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
