/*
 * What is kept for `writ undo`. An undo set holds what one run, agent, removal or undo took away,
 * in $WRIT_HOME/kept/WORKTREE/NAME, where WORKTREE is a hash of the worktree's root. It has a
 * journal, and for record N of that the file N. A record is written after its file and before the
 * change, so being killed at any point loses nothing.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

#define UNDO_SETS "kept"        /* in $WRIT_HOME */
#define UNDO_SETS_USAGE "usage" /* beside a worktree's undo sets: their share of the quota */

/* A record is three texts, each with a NUL: "KIND MODE NUMBER", the path, and the other. */
#define UNDO_SET_JOURNAL "journal"

#define UNDO_SET_DAYS 14
#define UNDO_SET_SPARE_DAYS 3 /* for an undo set that holds nothing precious */

/* These are the letters of the journal. */
enum kept_kind {
    KEPT_ORIGIN = 'o',    /* the first record: `path` is the root, and `other` the repository */
    KEPT_PRECIOUS = 'p',  /* a file that nothing else could bring back */
    KEPT_SPARE = 's',     /* one that git or a tool could; it is kept if there is room */
    KEPT_DIRECTORY = 'd', /* an empty one was removed */
    KEPT_MOVE = 'm',      /* from `path` to `other` */
    KEPT_SPARE_MOVE = 'n',
};

/* Paths are the host's, and borrowed. */
struct kept {
    enum kept_kind kind;
    unsigned mode;
    uint64_t number; /* a file's size, or the inode of what was moved */
    const char *path;
    const char *other; /* for a file: in hex, the blob that git has for its path; or "" */
};

bool kept_is_move(const struct kept *record);
bool kept_has_file(const struct kept *record);

/* An undo set as it is on disk. The zero value is empty. */
struct stored_set {
    char *path;
    int64_t changed_ns;
    struct buf journal;
    struct kept *records;
    size_t count; /* at least 1 */
};

struct undo_sets {
    struct stored_set *items; /* the newest first */
    size_t count;
};

/* The directory of a worktree's undo sets. It may not exist. */
MUST_USE char *undo_sets_directory(const char *writ_home, const char *root);

/* Appends that of each worktree that has one. */
MUST_USE int undo_sets_list_directories(const char *writ_home, struct strings *out,
                                        struct error *err);

/* False if there is no undo set at `path`. */
MUST_USE bool stored_set_read(const char *path, struct stored_set *out);

/* Appends those in such a directory. */
void undo_sets_read(const char *directory, struct undo_sets *out);

bool stored_set_is_precious(const struct stored_set *stored);

/* Whether something may still add to it. */
bool stored_set_is_open(const struct stored_set *stored);

/* Whether it has been put back since it last grew. */
bool stored_set_is_undone(const struct stored_set *stored);
void stored_set_mark_undone(const struct stored_set *stored);

/* Whether it is past UNDO_SET_DAYS or UNDO_SET_SPARE_DAYS. */
bool stored_set_is_expired(const struct stored_set *stored);

/* The size of the files that were put on it. */
int64_t stored_set_bytes(const struct stored_set *stored);

/* The path from the worktree's root, if it is there. */
const char *stored_set_spell(const struct stored_set *stored, const char *path);

/* Where the file of a record is. A spare one may have gone. */
MUST_USE char *stored_set_file(const struct stored_set *stored, const struct kept *record);

/* Leaves it empty. */
MUST_USE struct stored_set stored_set_take(struct stored_set *stored);

void stored_set_done(struct stored_set *stored);
void undo_sets_done(struct undo_sets *undo_sets);
