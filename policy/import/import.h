/*
 * Other tools' settings as a policy. No I/O.
 *
 * An import never widens. An allow that has no exact form is left out, and an ask or deny that has
 * none gives way to a broader one. The report tells of both.
 */
#pragma once

#include "base/json.h"

#define IMPORT_MAX_BYTES (4 << 20)

/* Needs import_done even after a failure. */
struct import {
    json_t *policy; /* {"rules"}, which policy_from_json and policy_check_admin accept */
    json_t *report; /* a list of {"rule","outcome":"dropped"|"broadened"|"note","message"} */
};

/* *out must be zero. Errors have a place, as json_blame notes it. */
MUST_USE int import_claude(const json_t *settings, struct import *out, struct error *err);
MUST_USE int import_srt(const json_t *settings, struct import *out, struct error *err);

/* From a .rules file. Errors name the line and column. */
MUST_USE int import_codex(const char *text, struct import *out, struct error *err);

void import_done(struct import *import);
