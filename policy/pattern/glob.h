// Wildcard matching on patterns in normal form. Nothing here allocates unless it returns a string,
// and a match takes at most (pattern length x text length) steps.
//
// A path pattern in normal form is "/", "~/" or nothing, then segments joined by single slashes.
// No segment is empty, "." or "..". A segment is "**", or a glob in which "*" is any bytes, "?" is
// one byte and a backslash makes the next byte literal. A pattern covers everything below what it
// matches, so a final "/**" may be there or not and changes nothing. The three roots are spelled
// "**", "/**" and "~/**". A relative pattern never starts with a bare "~" or "@".
#pragma once

#include "base/buf.h"

#define GLOB_MAX_BYTES 1024

/* One segment of a path pattern against one file name. */
bool glob_segment_matches(struct span segment, struct span name);

/* Both without their root. True if `pattern` matches `path` or a directory above it. */
bool glob_path_matches(struct span pattern, struct span path);

/* The same, with a rule of the caller's for one segment. */
typedef bool glob_segment_matcher(struct span segment, struct span name);
bool glob_path_matches_by(struct span pattern, struct span path, glob_segment_matcher *matches);

/* For what is not a path: "*" is any text, and "?" is itself. */
bool glob_text_matches(struct span pattern, struct span text);

/* Whether it matches `text` from any of the ascending offsets on. Takes about as long as one. */
bool glob_text_matches_from(struct span pattern, struct span text, const size_t *starts,
                            size_t start_count);

/* Whether a segment, or a whole path pattern, has no wildcard. */
bool glob_is_literal(struct span pattern);

/* The name that a literal segment or pattern stands for. The caller owns it. */
MUST_USE char *glob_unescape(struct span pattern);

/* The pattern that stands for exactly this path or name. The caller owns it. */
MUST_USE char *glob_escape(const char *literal);

/* The same with braces and brackets escaped too: for a right that a user will type, or glob(3). */
MUST_USE char *glob_escape_fully(const char *literal);
