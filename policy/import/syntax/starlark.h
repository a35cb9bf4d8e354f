/*
 * The part of Starlark that rule files use: calls and assignments whose values are strings, lists,
 * names and sums of them. Anything else is an error, since what is skipped might be a deny.
 */
#pragma once

#include "base/json.h"

/*
 * Gives a list of {"name","offset","line","positional":[VALUE],"named":{NAME: VALUE}}, one for each
 * call. `text` is UTF-8. Fails with ERR_USAGE and the line and column.
 */
MUST_USE int starlark_calls(const char *text, json_t **out, struct error *err);
