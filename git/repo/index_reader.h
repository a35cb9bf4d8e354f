/* The entries of a git index file, versions 2 to 4. The bytes may be hostile. No I/O. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

#define INDEX_MAX_BYTES (512 << 20)
#define INDEX_MODE_GITLINK 0160000

/* What git noted of a file, each cut to 32 bits. */
enum {
    INDEX_CHANGED_S,
    INDEX_CHANGED_NS,
    INDEX_MODIFIED_S,
    INDEX_MODIFIED_NS,
    INDEX_DEVICE,
    INDEX_INODE,
    INDEX_SIZE,
    INDEX_STATUS_COUNT,
};

struct index_reader {
    /* The current entry. */
    struct buf path;
    struct span id;
    uint32_t mode;
    uint32_t status[INDEX_STATUS_COUNT];
    unsigned stage;
    bool skip_worktree;
    bool intent_to_add;

    struct span rest;
    size_t id_bytes;
    uint32_t version;
    uint32_t remaining;
};

/* Borrows `file`. What is not an index has no entries. */
struct index_reader index_reader_start(struct span file, const char *object_format);

/* False at the end, and at the first sign of damage. */
bool index_reader_next(struct index_reader *reader);

/* Passes an entry without reading it. False also in version 4, where a path needs the one before.
 */
bool index_reader_skip(struct index_reader *reader);

void index_reader_done(struct index_reader *reader);

/* Whether two indexes have the same paths, modes, ids and stages. False if they have no entry. */
bool index_entries_equal(struct span one, struct span other, const char *object_format);
