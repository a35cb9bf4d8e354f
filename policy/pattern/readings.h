/*
 * From a pattern that a person wrote to the plain patterns that it stands for. An allow has only
 * its literal reading. A deny or an ask also has the usual reading of braces and brackets, and each
 * Unicode form of those, so that it holds whichever was meant. Matching knows nothing of this.
 */
#pragma once

#include "base/strings.h"
#include "policy/pattern/action.h"

/* Of the readings that are tried, for one pattern or for one list of a token. */
#define READINGS_MAX 2048

/*
 * Appends the readings of untrusted `text` in normal form, the literal one first if it is valid.
 * A set is no pattern. Fails with ERR_USAGE or ERR_TOO_LARGE, and then appends nothing.
 */
MUST_USE int readings_add(enum action action, const char *application, enum effect effect,
                          const char *text, struct strings *out, struct error *err);

/* The same for patterns that share one limit. *budget starts as READINGS_MAX. */
MUST_USE int readings_add_within(size_t *budget, enum action action, const char *application,
                                 enum effect effect, const char *text, struct strings *out,
                                 struct error *err);

/* readings_add for a deny or an ask, without the checks that set one action of a syntax apart. */
MUST_USE int readings_add_syntax(enum syntax syntax, const char *text, struct strings *out,
                                 struct error *err);

/* False if the literal reading is surely the only one. */
bool readings_may_differ(const char *text);

/* Refuses a resource that starts with an action, as a right does. readings_add includes it. */
MUST_USE int readings_check_prefix(enum action action, const char *application, const char *text,
                                   struct error *err);

/* A warning for an allow whose braces or brackets only match themselves, or NULL. Caller owns it.
 */
MUST_USE char *readings_warn_literal(const char *action, const char *text);
