/*
 * The messages of a push, as gitprotocol-pack(5) has them. No I/O.
 *
 * The broker sees only the commits that are sent, so it takes no delta against what only the remote
 * has, and counts a push as forced unless those commits lead to the old tip. A branch is judged by
 * the name that was pushed, even if the remote treats that as an alias. If one part is refused,
 * none reaches the remote.
 */
#pragma once

#include "server/broker/git_pack.h"

#define PUSH_MAX_UPDATES 100

struct ref_update {
    char *ref;
    char *old_id;   /* NULL if the ref is to be made */
    char *new_id;   /* NULL if it is to be deleted */
    bool is_forced; /* it is deleted, or the pack does not show that it only gains commits */
};

/* The zero value is git's probe, which asks for nothing. */
struct git_push {
    struct ref_update *updates;
    size_t count;
    bool wants_report;
    bool has_side_band;
    struct git_pack pack;
};

/*
 * Reads an untrusted request to git-receive-pack, and refuses all that it does not understand.
 * *out starts as zero. After a failure it holds what git_push_format_refusal needs.
 */
MUST_USE int git_push_read(struct span body, struct git_push *out, struct error *err);

/* The short name in `ref`. Fails with ERR_DENIED unless that is a branch with only one reading. */
MUST_USE int git_push_branch(const char *ref, const char **out, struct error *err);

/* Appends the reply that refuses each update, for a push that `wants_report`. */
void git_push_format_refusal(const struct git_push *push, const char *reason, struct buf *out);

/*
 * Adds "no-thin" to what the start of a remote's reply says that it can do, so that git sends a
 * pack that git_pack_read takes. False if more of the reply is needed. Anything else is left as it
 * is.
 */
bool git_push_ask_for_whole_pack(struct buf *advertisement);

void git_push_free(struct git_push **push);
