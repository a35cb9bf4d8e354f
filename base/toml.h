/* Reads TOML, in which some agents keep their settings. Debian 12 has no C library for it. */
#pragma once

#include "base/json.h"

/*
 * `text` is as document_read_text gives it. A date or time, inf and nan become strings. A key that
 * is set twice is refused, though a table may be opened twice. Errors name the line and column.
 */
MUST_USE int toml_parse(const char *text, json_t **out, struct error *err);
