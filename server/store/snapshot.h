/* Copying a SQLite store while it is in use. The copy is of the moment at which it is complete. */
#pragma once

#include "server/store/store.h"

struct snapshot;

/* These three are for the store's thread, between transactions. `path` is a new, empty file. */
MUST_USE int snapshot_begin(struct store *store, const char *path, struct snapshot **out,
                            struct error *err);

/* Copies about a mebibyte, and syncs nothing. Gives 1 while there is more, and 0 at the end. */
MUST_USE int snapshot_step(struct snapshot *snapshot, struct error *err);

void snapshot_end(struct snapshot **snapshot);
