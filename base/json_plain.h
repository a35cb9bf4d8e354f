/*
 * A short cut for json_parse, at a third of jansson's cost. It knows only the JSON that most calls
 * are: ASCII with the four commonest escapes, and small whole numbers. All else, and every error,
 * is jansson's.
 */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/* NULL if `text` is anything but one plain object. */
MUST_USE json_t *json_parse_plain(struct span text);
