/* Reads TOML, in which some agents keep their settings. Debian 12 has no C library for it. */
#pragma once

#include "base/json.h"
#include "base/map.h"

/*
 * `text` is as document_read_text gives it. A date or time, inf and nan become strings. A key that
 * is set twice is refused, though a table may be opened twice. Errors name the line and column.
 */
MUST_USE int toml_parse(const char *text, json_t **out, struct error *err);

/* The same, and notes in `places` where each key and each [[table]] stands. */
MUST_USE int toml_parse_placed(const char *text, struct map *places, json_t **out,
                               struct error *err);

/* Puts the line and column before an error that has such a place (see json_blame). Gives -1. */
int toml_blame(const char *text, const struct map *places, struct error *err);
