/* Checks of names as they are requested, with no wildcards. Each fails with ERR_USAGE. */
#pragma once

#include "base/error.h"

#define NAME_MAX_BYTES 128
#define NAME_ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ACTOR_ADMIN "admin"
#define ACTOR_SYSTEM "system"

/* A letter, digit or "_", then those and ".-@:+". Never `system`. */
MUST_USE int name_check_actor(const char *name, struct error *err);

/* The same, with "*" for any text. */
MUST_USE int name_check_actor_pattern(const char *pattern, struct error *err);

/* A rule's actor: the same, and "|/=#%" too, which identity providers put in their users' ids. */
MUST_USE int name_check_subject_pattern(const char *pattern, struct error *err);

/* Safe as one path segment and as an argument. "." is the main checkout. */
MUST_USE int name_check_worktree(const char *name, struct error *err);

/* Safe as one path segment and as an argument. */
MUST_USE int name_check_team(const char *name, struct error *err);
MUST_USE int name_check_session(const char *name, struct error *err);

/* Safe in a URL, and the start of a variable's name. The message does not repeat it. */
MUST_USE int name_check_secret(const char *name, struct error *err);

/* What follows the "@" of a set. */
MUST_USE int name_check_set(const char *name, struct error *err);
