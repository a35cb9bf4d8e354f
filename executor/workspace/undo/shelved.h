/*
 * What is kept for `writ undo`. A shelf holds what one run, agent, removal or undo took away,
 * in $WRIT_HOME/kept/WORKTREE/NAME, where WORKTREE is a hash of the worktree's root. It has a
 * journal, and for record N of that the file N. A record is written after its file and before the
 * change, so being killed at any point loses nothing.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

#define SHELVES "kept"        /* in $WRIT_HOME */
#define SHELVES_USAGE "usage" /* beside a worktree's shelves: their share of the quota */

/* A record is three texts, each with a NUL: "KIND MODE NUMBER", the path, and the other. */
#define SHELF_JOURNAL "journal"

#define SHELF_DAYS 14
#define SHELF_SPARE_DAYS 3 /* for a shelf that holds nothing precious */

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

/* A shelf as it is on disk. The zero value is empty. */
struct shelved {
    char *path;
    int64_t changed_ns;
    struct buf journal;
    struct kept *records;
    size_t count; /* at least 1 */
};

struct shelves {
    struct shelved *items; /* the newest first */
    size_t count;
};

/* The directory of a worktree's shelves. It may not exist. */
MUST_USE char *shelves_directory(const char *writ_home, const char *root);

/* Appends that of each worktree that has one. */
MUST_USE int shelves_list_directories(const char *writ_home, struct strings *out,
                                      struct error *err);

/* False if there is no shelf at `path`. */
MUST_USE bool shelved_read(const char *path, struct shelved *out);

/* Appends those in such a directory. */
void shelves_read(const char *directory, struct shelves *out);

bool shelved_is_precious(const struct shelved *shelved);

/* Whether something may still add to it. */
bool shelved_is_open(const struct shelved *shelved);

/* Whether it has been put back since it last grew. */
bool shelved_is_undone(const struct shelved *shelved);
void shelved_mark_undone(const struct shelved *shelved);

/* Whether it is past SHELF_DAYS or SHELF_SPARE_DAYS. */
bool shelved_is_expired(const struct shelved *shelved);

/* The size of the files that were put on it. */
int64_t shelved_bytes(const struct shelved *shelved);

/* The path from the worktree's root, if it is there. */
const char *shelved_spell(const struct shelved *shelved, const char *path);

/* Where the file of a record is. A spare one may have gone. */
MUST_USE char *shelved_file(const struct shelved *shelved, const struct kept *record);

/* Leaves it empty. */
MUST_USE struct shelved shelved_take(struct shelved *shelved);

void shelved_done(struct shelved *shelved);
void shelves_done(struct shelves *shelves);
