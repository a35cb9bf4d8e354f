/* The commits in a git pack. No I/O. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "tokens/git_id.h"

#define PACK_MAX_COMMITS 10000
#define PACK_MAX_OBJECTS 1000000
#define PACK_MAX_INFLATED_BYTES ((size_t)512 << 20)
#define PACK_MAX_COMMIT_BYTES ((size_t)32 << 20) /* of all commits together */

struct pack_commit {
    char id[2 * GIT_SHA256_BYTES + 1]; /* computed from the content */
    struct buf content;
};

/* Sorted by id. The zero value is empty. */
struct git_pack {
    struct pack_commit *commits;
    size_t count;
};

/*
 * Reads untrusted `bytes`, which must be one pack and no more. It refuses a tag, and a delta that
 * names its base by id: that base could be a commit which only the remote has.
 */
MUST_USE int git_pack_read(struct span bytes, size_t id_bytes, struct git_pack *out,
                           struct error *err);

/* Or NULL. */
const struct pack_commit *git_pack_find(const struct git_pack *pack, struct span id);

/* Whether the pack's own commits lead from `tip` down to `ancestor`. */
bool git_pack_descends(const struct git_pack *pack, const char *tip, const char *ancestor);

void git_pack_done(struct git_pack *pack);
