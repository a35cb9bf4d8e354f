/*
 * Which files runs have made. A file is known by its inode and its time of birth, so a rename
 * changes nothing. A note holds until the file changes after its run has ended. Whatever is lost
 * or in doubt counts as the user's, which is the safe side.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/macros.h"

/* What the functions here need of a file. */
#define MADE_STATX (STATX_BASIC_STATS | STATX_BTIME)

/* In the file `made` of the state directory, where a later note replaces an earlier one. */
struct made_note {
    uint64_t inode;
    int64_t born_ns;
    int64_t until_ns; /* 0 if it is the user's */
    int64_t run;      /* while its run is live, the byte of that file which the run has locked */
};

struct made_file {
    struct made_note note;
    bool ours;    /* this process has the last word on it */
    bool unsaved; /* the file on disk says otherwise */
    bool stored;  /* the file on disk has a note of it */
    bool safe;    /* this run made it or has kept it, so a change loses nothing */
    bool watched; /* for the file guard */
};

/* Set `state`, and leave the rest zero. The notes are read on first need. */
struct made {
    const char *state; /* borrowed */

    struct made_file *files; /* a hash table */
    size_t capacity;
    size_t count;
    off_t read;
    size_t own_count; /* of the files that are `ours` */
    size_t room;      /* for so many notes has been set aside on disk */
    int64_t run;      /* ours, once something has been shared */
    int fd;           /* open if `run` is set */
};

/* Whether a run made the file as it is now. */
bool made_by_run(struct made *made, const struct statx *file);

/* Whether this run can change the file and lose nothing. Reads no notes. */
bool made_is_safe(const struct made *made, const struct statx *file);

/* Whether another run that is live has shared a note of it. */
bool made_by_live_run(struct made *made, const struct statx *file);

/* Notes that this run is changing the file. With `by_run` false, it stays the user's. */
struct made_file *made_note(struct made *made, const struct statx *file, bool by_run, bool safe);

/* Lets other processes know of this run's note at once, and not only at its end. */
void made_share(struct made *made, const struct statx *file);

/* When the command is dead: saves this run's notes, as holding until now. True if it had any. */
bool made_save(struct made *made);

/* Waits until any later change of a file gets a later time than the present one. */
void made_await_tick(struct timespec since);

void made_done(struct made *made);
