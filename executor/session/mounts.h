/*
 * Each command is planned as if it had a sandbox of its own. A mount stays with the file that it
 * was made for, so the session's serve only while the host has the same files at those paths.
 */
#pragma once

#include "executor/session/needs.h"
#include "git/repo/stamp.h"

/* Adds the file's identity, which is another once the user has saved it anew. */
void session_stamp_file(struct stamp *stamp, const char *path, bool is_covered);

#define SESSION_STAMP_DIGITS 16

/* The mounts that only a new sandbox can make: for each, a stamp of its files and then its path. */
MUST_USE json_t *session_list_mounts(const struct session_subject *subject);

/* The paths that the file guard is to cover, if it has not done so by itself. */
MUST_USE json_t *session_list_hidden(const struct session_subject *subject);
