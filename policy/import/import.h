/*
 * Other tools' settings as a policy. No I/O. docs/guide/importing.md has the rules.
 *
 * An allow that has no exact form is left out, and an ask or deny that has none gives way to the
 * narrowest one that covers it. The report tells of both, and of every key that was not read.
 */
#pragma once

#include "base/json.h"

#define IMPORT_MAX_BYTES (4 << 20) /* of one file */
#define IMPORT_MAX_FILES 256

struct import_file {
    const char *name;
    const char *text; /* UTF-8, with \n ending each line */
};

struct import_request {
    const char *tool;
    const struct import_file *files;
    size_t file_count;
    /* Whether Writ's hook judges a call of that tool as something other than a `tool`. Or NULL. */
    bool (*is_judged_otherwise)(const char *agent, const char *tool);
};

/* Needs import_done even after a failure. */
struct import {
    json_t *policy; /* {"sets","rules"}, which policy_from_json and chain_check_admin accept */
    json_t *report; /* a list of {"rule","outcome":"dropped"|"broadened"|"note","message"} */
};

/* Fails, with the names that there are, unless Writ can import that tool's files. */
MUST_USE int import_check_tool(const char *tool, size_t file_count, struct error *err);

/* *out must be zero. An error names the file, and the line and column if it has a place. */
MUST_USE int import_settings(const struct import_request *request, struct import *out,
                             struct error *err);

void import_done(struct import *import);
