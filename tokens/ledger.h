/* The audit log's chain of hashes, its signed checkpoints, and the check of both. No I/O. */
#pragma once

#include "tokens/key.h"

#define LEDGER_HASH_BYTES 64
#define EVENT_CHECKPOINT "audit.checkpoint"
#define EVENT_PRUNE "audit.prune"

/* One record, and through its hash all before it. The zero value precedes the first. */
struct ledger_mark {
    int64_t sequence;
    char hash[LEDGER_HASH_BYTES + 1];
};

/* Moves `mark` to the next record, which is given as compact JSON without its "hash". */
void ledger_advance(struct ledger_mark *mark, struct span record);

/* A checkpoint. With `pruned` it also says that the log was cut up to there. The caller owns it. */
MUST_USE char *ledger_sign(const struct signing_key *key, const struct ledger_mark *mark,
                           bool pruned, int64_t now_s);

/* Fails as envelope_open does. */
MUST_USE int ledger_open(const struct keyring *keys, struct span checkpoint,
                         struct ledger_mark *mark, bool *pruned, struct error *err);

/*
 * Reads a whole log, in order. Set `keys`, and `expected` if there is one; all else starts as zero.
 */
struct ledger_reader {
    const struct keyring *keys;
    struct ledger_mark expected; /* from a checkpoint that was kept elsewhere */

    int64_t first;
    struct ledger_mark last;
    int64_t signed_through;
    size_t unknown_keys; /* checkpoints that could not be checked */
    json_t *unanchored;  /* the first record, until the one that tells of the pruning before it */
};

/* Each fails with ERR_BAD_SIGNATURE, and says what was done to the log. */
MUST_USE int ledger_read(struct ledger_reader *reader, json_t *record, struct error *err);
MUST_USE int ledger_finish(const struct ledger_reader *reader, struct error *err);

void ledger_reader_done(struct ledger_reader *reader);
