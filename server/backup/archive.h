/*
 * A backup file: a SQLite database whose first bytes are changed, so that nobody can put it in the
 * place of writ.db and undo revocations; a manifest of fixed size; and a BLAKE2b hash of both.
 */
#pragma once

#include "base/json.h"

/* Turns a file that holds a database into a backup, and syncs it. */
MUST_USE int archive_pack(int fd, const json_t *manifest, struct error *err);

/*
 * Writes the database of the untrusted file `path` to an empty file. A foreign or damaged one is
 * ERR_USAGE. The caller owns *manifest.
 */
MUST_USE int archive_unpack(const char *path, int fd, json_t **manifest, struct error *err);
