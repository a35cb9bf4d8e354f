/* From patterns as people write them to the normal form that glob.h describes. */
#pragma once

#include "base/strings.h"
#include "policy/pattern/action.h"

/* The caller owns *out. A set's name is not a pattern. Fails with ERR_USAGE or ERR_TOO_LARGE. */
MUST_USE int pattern_normalize(enum action action, const char *text, char **out, struct error *err);

/* The same without the checks that set one action of a syntax apart from the others. */
MUST_USE int pattern_normalize_syntax(enum syntax syntax, const char *text, char **out,
                                      struct error *err);

/* pattern_normalize for the resource of a right or rule, which may also be "@set". */
MUST_USE int pattern_normalize_or_set(enum action action, const char *text, char **out,
                                      struct error *err);

/* Appends each path to be owned, once. They must be relative. */
MUST_USE int pattern_normalize_owned(const struct strings *paths, struct strings *out,
                                     struct error *err);

/* If the action has a list of choices, `text` must be one (`literal`) or match one. */
MUST_USE int pattern_check_choice(enum action action, const char *text, bool literal,
                                  struct error *err);

bool pattern_is_set(const char *pattern);

/*
 * Appends, once, the only resource that the pattern names. False if it is a set or has wildcards.
 */
bool pattern_add_literal(const char *pattern, struct strings *out);
