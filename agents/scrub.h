/*
 * Takes credentials, and what cannot work in a sandbox, out of a user's settings and instructions.
 * No list of key formats is complete, so any word that looks random counts as a credential too.
 */
#pragma once

#include "base/json.h"
#include "base/strings.h"

/*
 * Removes members that are named like a credential, texts that hold one, and whole hooks and MCP
 * servers that hold one or that start Writ. A rule that denies or asks always stays. Appends the
 * path of each removal to `removed`, and no value.
 */
void scrub_settings(json_t *settings, struct strings *removed);

/* Whether a script or other text that must stay whole seems to hold a credential. */
bool scrub_finds_credential(const char *text);

/* Appends prose with a mark for each key, and for each random word on a line that speaks of one. */
void scrub_prose(const char *text, struct buf *out);
