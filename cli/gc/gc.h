/* One pass of `writ gc` (docs/guide/undo.md). A failure with one thing stops nothing else. */
#pragma once

#include "base/json.h"

#define GC_LOG_DAYS 30
#define GC_NOTE_DAYS 30
#define GC_SOCKET_DAYS 1
/* For the one that a new worktree would get, counted from the last that did. */
#define GC_SNAPSHOT_DAYS 14
/* Counted from the pass that first finds the worktree so. */
#define GC_REMOVED_DAYS 14
#define GC_UNREACHABLE_DAYS 90

struct gc {
    const char *writ_home;
    bool dry_run;
    json_t *removed; /* a list of {"kind","path"} */
    json_t *left;    /* a list of {"path","reason"} */
    bool has_failed;
};

/* Whether nothing has changed the file, or the directory's list of names, for that long. */
bool gc_is_older(const char *path, int days);

/* Appends the paths in `directory`/`name`, sorted. `name` may be NULL. */
void gc_list(struct gc *gc, const char *directory, const char *name, struct strings *out);

void gc_remove(struct gc *gc, const char *kind, const char *path);

/* For the report. */
void gc_note_removed(struct gc *gc, const char *kind, const char *path);
void gc_note_left(struct gc *gc, const char *path, const char *reason);
void gc_note_failure(struct gc *gc, const char *path, const struct error *cause);

/* Removes the expired undo sets in a worktree's directory of them, or `all`. Open ones stay. */
void gc_undo_sets(struct gc *gc, const char *directory, bool all);

/* Undo sets, salvaged layers, logs and sockets. */
void gc_files(struct gc *gc);

/* Worktrees' states, and stale refs in their repositories and in `repo`, which may be NULL. */
void gc_states(struct gc *gc, const char *repo);

/* The snapshots that no worktree has. Call it after gc_states. */
void gc_snapshots(struct gc *gc);
