/*
 * The usual reading of "{a,b}", "{1..3}" and "[ab]" in a pattern as it was written. Each function
 * appends texts that still need normalising, and fails with ERR_TOO_LARGE once *out has more than
 * ALTERNATIVES_MAX. A backslash before a brace or bracket makes it an ordinary character.
 */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define ALTERNATIVES_MAX 256

/* Whether a shell would read braces or brackets in the text as alternatives. */
bool alternatives_occur(const char *text);

/* Each text that the braces stand for, or the text itself if it has none. */
MUST_USE int alternatives_of_braces(const char *text, struct strings *out, struct error *err);

/*
 * Each text with every class left as it is or replaced by one of its characters, starting with the
 * text itself. A negated class is ERR_USAGE.
 */
MUST_USE int alternatives_of_classes(const char *text, struct strings *out, struct error *err);
