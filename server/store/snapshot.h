/* A copy of a SQLite store as it is at one moment, made while changes go on. */
#pragma once

#include "server/store/store.h"

/* From any thread. `fd` is the empty file at `path`. */
MUST_USE int snapshot_copy(const struct store *store, const char *path, int fd, struct error *err);
