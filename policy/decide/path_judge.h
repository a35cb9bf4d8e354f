/*
 * The one judge of paths, for the manifest, the file guard, the hooks and `writ check`. It adds to
 * a grant what no token can change: the places that are Writ's own, and what the host's git obeys.
 * No I/O: it asks the caller for the facts that it needs.
 */
#pragma once

#include "policy/decide/path_cursor.h"

/* The name under which Writ 0.1.0 left a denied file in a worktree. It may hold a secret. */
#define MOVED_ASIDE "writ-aside-*.denied"

/* Borrowed for the life of the judge. Paths are absolute and real. */
struct path_bounds {
    const char *root; /* of the worktree */
    const char *repo;
    const char *siblings; /* where Writ makes the repository's worktrees */
    const char *home;
    const char *writ_home;
    const struct strings *foreign;       /* real git directories and other worktrees */
    const struct strings *hooks;         /* what the host's git runs or obeys in the worktree */
    const char *const *baseline;         /* readable without an allow; ends in NULL, or is NULL */
    const struct toolchains *toolchains; /* or NULL */
    bool ignores_case;                   /* the worktree's file system */
    bool omits_caches; /* their allows, for a run that has them in its private home */
    struct path_facts facts;
};

/* The zero value is safe to pass to path_judge_done. */
struct path_judge {
    struct path_bounds bounds;
    const struct grant *grant; /* borrowed */
    struct path_rules rules;

    /* Calls come in runs of one directory, so the way to the last one is kept. */
    struct cursor at_root;
    struct cursor at_directory;
    struct cursor at_path;
    struct buf directory;
};

/* The zero value denies. */
struct path_verdict {
    enum effect effect;
    bool only_obeyed; /* a denied write that would be allowed, if the host did not obey the file */
    bool nears_deny;  /* it is allowed, and a rule names a denied path below it */
};

MUST_USE int path_judge_open(const struct grant *grant, const struct path_bounds *bounds,
                             struct path_judge *out, struct error *err);

/* Adds denies that a link has carried to its target. True if any is new. */
bool path_judge_learn(struct path_judge *judge, const struct path_rules *carried);

/* Takes over what links had taught an earlier judge. */
void path_judge_inherit(struct path_judge *judge, const struct path_judge *earlier);

/* `action` is read or write. `path` is absolute and normal, with no link before its last name. */
struct path_verdict path_judge_decide(struct path_judge *judge, enum action action,
                                      const char *path);

/* The same, in words. */
void path_judge_explain(struct path_judge *judge, enum action action, const char *path,
                        struct decision *out);

/* 0 for an allow. Otherwise fails as decision_require does. */
MUST_USE int path_judge_require(struct path_judge *judge, enum action action, const char *path,
                                struct error *err);

/* Sets the same kind of error for a refusal that has another cause than the rights. */
void path_judge_refuse(const struct path_judge *judge, enum action action, const char *path,
                       const char *why, struct error *err);

/* Whether a rule could deny the action on some path below the directory `path`. */
bool path_judge_denies_below(struct path_judge *judge, enum action action, const char *path);

/* Whether that is allowed at and below `path`, if nothing there is personal or obeyed. */
bool path_judge_reads_all(struct path_judge *judge, const char *path);
bool path_judge_writes_all(struct path_judge *judge, const char *path);

/* The settled cursor at `path`, which lasts until the next call on the judge. */
const struct cursor *path_judge_look(struct path_judge *judge, const char *path);

/* The path as a right would name it: from the worktree's root if it is there. */
const char *path_judge_spell(const struct path_judge *judge, const char *path);

void path_judge_done(struct path_judge *judge);
