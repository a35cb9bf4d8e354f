/* JavaScript's regular expressions as wildcard patterns, which can say only part of that. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define REGEX_MAX_BYTES 4096
#define REGEX_MAX_GLOBS 256

enum regex_fit {
    REGEX_WITHIN,   /* the globs match nothing that the expression does not */
    REGEX_COVERING, /* the globs match all that it does */
};

/* The zero value is safe to pass to regex_globs_done. */
struct regex_globs {
    struct strings items; /* * is any text, and a backslash makes a * or a backslash literal */
    const char *inexact;  /* what they could not say, or NULL; static text */
};

/*
 * Each glob matches whole what the untrusted expression would find inside a longer text. That text
 * is taken to be JSON whose blanks are single spaces. So ^ and $ never match, and they cover the
 * start and the closing quote of a string. Fails with ERR_USAGE if the expression is malformed.
 */
MUST_USE int regex_to_globs(const char *expression, enum regex_fit fit, struct regex_globs *out,
                            struct error *err);

void regex_globs_done(struct regex_globs *globs);
