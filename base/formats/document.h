/* Files as people save them. Every token file, policy and plan that a person wrote is read here. */
#pragma once

#include "base/json.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct span document_without_mark(struct span raw);

/*
 * Appends the text, which must be UTF-8, without a byte-order mark and with \n ending each line.
 * The path "-" is standard input. Any failure is the caller's input at fault: ERR_USAGE or
 * ERR_TOO_LARGE, naming the file.
 */
MUST_USE int document_read_text(const char *path, size_t max_bytes, struct buf *out,
                                struct error *err);

/*
 * The same for a file of any size, a line at a time. A failure of `visit` gets the line's number.
 */
MUST_USE int document_read_lines(const char *path,
                                 int (*visit)(void *context, struct span line, struct error *err),
                                 void *context, struct error *err);

/* A JSON object that may have comments and trailing commas. The zero value is safe to free. */
struct document {
    const char *name; /* borrowed from the path */
    struct buf text;  /* strict JSON, with everything on the line and column where it was */
    json_t *root;
};

/* Reads as document_read_text does. *out needs document_done even after a failure. */
MUST_USE int document_open(const char *path, size_t max_bytes, struct document *out,
                           struct error *err);

/* The same for text that is at hand. `name` must outlive *out. */
MUST_USE int document_parse(const char *name, struct span text, struct document *out,
                            struct error *err);

/*
 * Puts the file's name before an error that reading `root` gave, and the line and column if the
 * error has a place (see json_blame). `root` must be unchanged. Gives -1.
 */
#define document_blame(document, err) (document_place(document, err), error_failure())
void document_place(const struct document *document, struct error *err);

void document_done(struct document *document);

/* document_open for a caller that wants the object alone. */
MUST_USE int document_read_json(const char *path, size_t max_bytes, json_t **out,
                                struct error *err);

/* What to call the file in a message. */
const char *document_name(const char *path);

/* ERR_USAGE that gives the line and column of `offset` in `text`, and `cause`. Gives -1. */
MUST_USE int document_fault(struct span text, size_t offset, const char *cause, struct error *err);

/* The length of the comment or the blank that starts here, outside a string, or 0. */
size_t document_blank_len(const char *at);
