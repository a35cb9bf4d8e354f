/* The rights that a token starts from, and the built-in sets that they name. */
#pragma once

#include "policy/rules/rights.h"

/* Adds the preset's rights and sets `unlisted_ask`; NULL is the default. An unknown name is
 * ERR_USAGE. */
MUST_USE int preset_add(const char *name, struct rights *rights, struct error *err);

/* Whether it has a `branch` right. */
bool preset_publishes(const char *name);

/* Whether the default preset has this action and pattern, which are then not a user's text. */
bool preset_default_has(const struct right *right);

/* Appends the `secret` rights that an agent needs of the secret with this name. */
void preset_list_routes(const char *secret, struct strings *out);

/* A new object like a policy's "sets". A policy's set of the same name replaces one of these. */
MUST_USE json_t *preset_sets(void);

/* Whether a token of this preset takes what a repository's writ.json allows for the action. */
bool preset_takes_default(const char *name, enum action action);

/* Whether the built-in @secret-files has this name or relative path. */
bool preset_is_secret_name(const char *path);

/* Of the built-in set with this name, which includes the "@". The list ends in NULL. */
const char *const *preset_set_members(const char *name);
bool preset_set_has(const char *name, const char *pattern);
