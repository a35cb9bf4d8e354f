/* What a worktree's state directory remembers. Save only under the state's lock. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The base record. It is durable, and a format that we do not know is refused. */
struct record {
    char *admin;  /* whose state this is; NULL until the private directory is seeded */
    char *branch; /* the full name; NULL while the host's HEAD is detached */
    char *synced; /* the commit that both sides last agreed on; NULL if unborn */

    /* A publish that may be half done. */
    char *intent_old;
    char *intent_new;
    char *intent_pack;
    char *intent_side; /* the side branch that it moves, or NULL for `branch` */

    struct strings sides; /* "COMMIT NAME": the side branches, as this worktree last left them */

    char *frozen_at; /* the commit that frozen files are still at; "" if it is the unborn one */

    char *shown_index;      /* the digest of the real index when it was last shown inside */
    struct strings staged;  /* what was staged in it then, as "OLD\tNEW\tPATH", sorted */
    struct strings hidden;  /* sorted: what runs cannot read or change, since none was live */
    struct strings layered; /* sorted: what exists only for them */
    struct strings skipped; /* sorted: the entries that we marked skip-worktree for that */
};

/* What the user's git configuration comes to. Paths are absolute. */
struct settings {
    struct strings sources; /* the files, existing or not, that all this was derived from */
    char *stamp;
    char *object_format;
    char *config;                 /* the allowed settings, as the text of a config file */
    char *sparse;                 /* not NULL in a sparse checkout */
    char *ignore_file;            /* the global one, or NULL */
    char *attributes_file;        /* the global one, or NULL */
    char *hooks;                  /* the directory to show as hooks/, or NULL */
    char *hooks_path;             /* core.hooksPath if it leads into the tree, or NULL */
    char *hooks_have_links;       /* not NULL if it holds a link */
    char *lfs_objects;            /* it may not exist */
    struct strings object_stores; /* the repository's own, then its alternates */
    struct strings obeyed;        /* relative to the root: hooks and included config files */
    struct strings filters;       /* the names of those configured */
    struct strings promisors;     /* the remotes that a partial clone fetches from */
    struct strings keyed; /* the filters that need a key; the next two have their commands */
    struct strings keyed_clean;
    struct strings keyed_smudge;
    struct strings hook_names; /* the same for hooks that are defined in config */
};

/* Whatever can be worked out again. Each stamp stands for the inputs of one step of entry. */
struct cache {
    struct settings settings;
    char *installed_stamp;
    char *shallow_stamp;
    struct strings ref_directories;
    char *refs_stamp;
    char *index_stamp;
    char *index_digest;
    struct strings gitlinks;
    char *staged_stamp;
    struct strings staged_paths;
    char *hidden_stamp;
    char *pins_stamp;
    char *pinned_work;
    char *fetched_base;
    char *sides_stamp;
    struct strings side_work; /* "COMMIT NAME": the side branches with something to publish */
    char *followed_stamp;     /* in a submodule: a move of the real HEAD that could not be made */
};

/* Each replaces *out. A missing record, and a missing or damaged cache, is the zero value. */
MUST_USE int record_load(const char *state, struct record *out, struct error *err);
void cache_load(const char *state, struct cache *out);

MUST_USE int record_save(const char *state, const struct record *record, struct error *err);
MUST_USE int cache_save(const char *state, const struct cache *cache, struct error *err);

/* Appends the least config that a repository with these objects needs. */
void settings_format_core(struct buf *out, const struct settings *settings);

void record_done(struct record *record);
void settings_done(struct settings *settings);
void cache_done(struct cache *cache);
