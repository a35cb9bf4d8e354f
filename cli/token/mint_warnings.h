/* Telling whoever mints or grants an allow that it will give nothing. */
#pragma once

#include "base/json.h"

/*
 * `reply` is the server's to the mint or grant `request`. Adds to its "warnings" the allowed paths
 * that no right reaches, which only this side can tell, and prints them all on standard error.
 */
void mint_warnings_show(const json_t *request, json_t *reply);
