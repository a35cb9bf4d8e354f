/* What a swarm shows: a live table on a terminal, else a line for each event; then a summary. */
#pragma once

#include <stdio.h>

#include "cli/swarm/worker.h"

struct progress {
    const struct worker *workers;
    size_t count;
    FILE *stream;
    bool live;
    size_t lines_drawn;
};

struct progress progress_open(FILE *stream, const struct worker *workers, size_t count);

/* Tells that the worker has started a run, or has ended. */
void progress_note(struct progress *progress, const struct worker *worker);

void progress_draw(struct progress *progress);

/* Erases the live table. Call it before anything else is printed. */
void progress_clear(struct progress *progress);

/* Both are for when every worker has ended. */
void progress_print_summary(const struct progress *progress, const char *log_directory,
                            bool interrupted);
MUST_USE json_t *progress_to_json(const struct progress *progress, const char *log_directory);
