/* Keeps the worktree's outline up to date from the guard's watches, once a session has asked. */
#pragma once

#include "executor/manifest/outline.h"
#include "policy/decide/path_judge.h"

/* The zero value is off, and takes no notes. Paths are absolute. */
struct outliner {
    struct outline outline; /* its paths are in no order until it is sent */
    size_t tidy_at;
    int root_directory; /* as it was when this was turned on */
    int mount_table;
    bool has_mounts; /* in the worktree. No watch tells of one, or of what it hides */
    bool has_root;   /* that is watched */
};

/*
 * Before each answer. Turns it on where watches hear of every change. True if the worktree must be
 * looked through anew.
 */
bool outliner_prepare(struct outliner *outliner, const char *root);

/* As the guard begins to look through everything. */
void outliner_begin(struct outliner *outliner, const struct path_rules *rules);

/* For a directory that has just got its watch, has failed to, or has a new mode. */
void outliner_note_directory(struct outliner *outliner, const char *path, bool is_watched);

/* For a name in a watched directory. `type` is a DT_ constant. */
void outliner_note_entry(struct outliner *outliner, const char *path, unsigned char type,
                         bool will_be_watched);

/* Once the guard has caught up. Sends nothing if the outline is not whole. */
void outliner_answer(struct outliner *outliner, int socket);
