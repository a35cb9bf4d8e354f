/*
 * Takes tokens, and text in the known shapes of secrets, out of command lines. What goes is always
 * a single word with no shell syntax, so a hostile line cannot hide its structure by this.
 */
#pragma once

#include "base/json.h"

#define REDACTED "[redacted]"

/* Appends `text`. `previous` is the argument before it, or NULL. It takes linear time. */
void redact_text(struct buf *out, const char *previous, const char *text);

/*
 * The same value with every string redacted, and whatever would not parse again once written. A
 * list is read as a command's arguments.
 */
MUST_USE json_t *redact_json(json_t *value);
