/* Files as people save them. Every token file, policy and plan that a person wrote is read here. */
#pragma once

#include "base/json.h"

/*
 * Appends the text as UTF-8, whether it was saved so or as UTF-16, without a byte-order mark and
 * with \n ending each line. The path "-" is standard input. Any failure is the caller's input at
 * fault: ERR_USAGE or ERR_TOO_LARGE, naming the file.
 */
MUST_USE int document_read_text(const char *path, size_t max_bytes, struct buf *out,
                                struct error *err);

/* The same, parsed as a JSON object that may have comments and trailing commas. */
MUST_USE int document_read_json(const char *path, size_t max_bytes, json_t **out,
                                struct error *err);

/* What to call the file in a message. */
const char *document_name(const char *path);

/* ERR_USAGE that gives the line and column of `offset` in `text`, and `cause`. Gives -1. */
MUST_USE int document_fault(struct span text, size_t offset, const char *cause, struct error *err);
