/*
 * The file that --report names. It may lie where the command can write, so it is opened before the
 * command starts and written only through that descriptor.
 */
#pragma once

#include "base/json.h"

struct report_file {
    const char *path;
    int fd;         /* -1 if there is no report to write */
    bool overwrite; /* a regular file of its own, not a stream that the caller shares */
};

/* Empties the file. Follows a link as the last segment only under /dev. `path` may be NULL. */
MUST_USE int report_file_open(const char *path, struct report_file *out, struct error *err);

MUST_USE int report_file_write(const struct report_file *file, const json_t *report,
                               struct error *err);

void report_file_close(struct report_file *file);
