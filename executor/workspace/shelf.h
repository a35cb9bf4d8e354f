/*
 * What is kept for `writ undo`. A shelf holds what one run, agent, removal or undo took away,
 * in $WRIT_HOME/kept/WORKTREE/NAME, where WORKTREE is a hash of the worktree's root. It has a
 * journal, and for record N of that the file N. A record is written after its file and before the
 * change, so being killed at any point loses nothing.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/strings.h"

#define SHELVES "kept"        /* in $WRIT_HOME */
#define SHELVES_USAGE "usage" /* beside a worktree's shelves: their share of the quota */

#define SHELF_DAYS 14
#define SHELF_SPARE_DAYS 3 /* for a shelf that holds nothing precious */

/* For each worktree. WRIT_UNDO_LIMIT replaces the first. */
#define SHELF_PRECIOUS_BYTES (INT64_C(10) << 30)
#define SHELF_SPARE_BYTES (INT64_C(1) << 30)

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

/* Set the first six and leave the rest zero. Texts are borrowed. Nothing is made until needed. */
struct shelf {
    const char *writ_home;
    const char *root;
    const char *repo;
    const char *name;  /* one that no shelf of the worktree has, unless `may_resume` */
    bool has_no_limit; /* a full quota must not stand in the way of an undo */
    bool may_resume;   /* add to a shelf that exists; the caller keeps other writers away */

    char *path; /* set once it is open, as the rest is */
    int directory;
    int journal;
    off_t size;
    size_t count;
    struct shelf_usage *usage; /* of the worktree's shelves, shared with other processes */
    int64_t precious_bytes;    /* of this shelf's own */
    int64_t spare_bytes;
    int64_t limit_bytes;
    bool has_made_room;
};

/*
 * Keeps the file or link at `record.path`. With `is_going` it is about to lose its name, and can be
 * kept without a copy. Only a precious file that cannot be kept is a failure.
 */
MUST_USE int shelf_put(struct shelf *shelf, struct kept record, const struct statx *file,
                       bool is_going, struct error *err);

/* For a record that has no file. */
MUST_USE int shelf_note(struct shelf *shelf, struct kept record, struct error *err);

/* For one change that has not come about: drops what was added since `earlier` was copied. */
void shelf_rewind(struct shelf *shelf, const struct shelf *earlier);

/* Takes the shelf away again, when the change that it was for has been called off. */
void shelf_discard(struct shelf *shelf);

void shelf_done(struct shelf *shelf);

/* A new name: "KIND-" and random letters. */
MUST_USE char *shelf_name_new(const char *kind);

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

/* Puts a file of another shelf of the worktree on this one too. */
MUST_USE int shelf_adopt(struct shelf *shelf, const struct shelved *other,
                         const struct kept *record, struct error *err);

/* Removes it and frees its share of the quota. False if it is open. */
bool shelved_remove(const struct shelved *shelved);

/* Removes a worktree's directory of shelves, if it has none. */
void shelves_remove_empty(const char *directory);

/* Leaves it empty. */
MUST_USE struct shelved shelved_take(struct shelved *shelved);

void shelved_done(struct shelved *shelved);
void shelves_done(struct shelves *shelves);
