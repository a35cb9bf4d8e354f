/*
 * The file that takes what the store cannot, as lines of JSON before a run of NULs. Its room is set
 * aside beforehand, so that a full disk does not refuse a line. For the writer's thread.
 */
#pragma once

#include <sys/types.h>

#include "base/json.h"

struct pending_file {
    int fd;
    bool has_room; /* it has been set aside */
    off_t end;     /* of the last line */
    size_t count;  /* of the lines that stand for what is held now */
};

/* Makes it if need be, and appends each of its lines to `records`. */
MUST_USE int pending_file_open(const char *home, struct pending_file *out, json_t *records,
                               struct error *err);

/* Sets its room aside, if there was none when it was opened. */
void pending_file_make_room(struct pending_file *file);

/* Adds those of `records` that it lacks. True if all of them are on disk. */
bool pending_file_keep(struct pending_file *file, const json_t *records);

/* Once the store has them all. */
void pending_file_clear(struct pending_file *file);
