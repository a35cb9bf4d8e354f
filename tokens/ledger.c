#include "tokens/ledger.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "tokens/envelope.h"
#include "tokens/secret.h"

#define ENVELOPE_CHECKPOINT "writ-checkpoint+jwt"
#define CHECKPOINT_MAX_BYTES 2048
#define MAX_SEQUENCE (INT64_MAX / 2)

#define TAMPERED(err, ...) error_set(err, ERR_BAD_SIGNATURE, __VA_ARGS__)

void ledger_advance(struct ledger_mark *mark, struct span record)
{
    CLEANUP(buf_done) struct buf text = {0};
    buf_add_text(&text, mark->hash);
    buf_add(&text, record.data, record.len);
    CLEANUP(string_free) char *hash = secret_hash_hex(buf_span(&text));
    memcpy(mark->hash, hash, sizeof(mark->hash));
    mark->sequence++;
}

char *ledger_sign(const struct signing_key *key, const struct ledger_mark *mark, bool pruned,
                  int64_t now_s)
{
    CLEANUP(json_free)
    json_t *claims =
        json_pack("{s:I, s:I, s:o, s:b}", "iat", (json_int_t)now_s, "sequence",
                  (json_int_t)mark->sequence, "hash", json_bytes(mark->hash), "pruned", pruned);
    return envelope_seal(key, ENVELOPE_CHECKPOINT, claims);
}

static int read_mark(const json_t *object, struct ledger_mark *out, struct error *err)
{
    if (json_get_integer(object, "sequence", REQUIRED, 1, MAX_SEQUENCE, &out->sequence, err) < 0)
        return -1;
    const char *hash = json_peek_text(object, "hash");
    if (strlen(hash) != LEDGER_HASH_BYTES)
        return TAMPERED(err, "record %" PRId64 " has no hash", out->sequence);
    memcpy(out->hash, hash, sizeof(out->hash));
    return 0;
}

int ledger_open(const struct keyring *keys, struct span checkpoint, struct ledger_mark *mark,
                bool *pruned, struct error *err)
{
    CLEANUP(json_free) json_t *claims = NULL;
    if (checkpoint.len > CHECKPOINT_MAX_BYTES)
        return error_set(err, ERR_MALFORMED, "it exceeds %d bytes", CHECKPOINT_MAX_BYTES);
    if (envelope_open(keys, ENVELOPE_CHECKPOINT, checkpoint, &claims, err) < 0 ||
        json_get_bool(claims, "pruned", REQUIRED, pruned, err) < 0)
        return -1;
    return read_mark(claims, mark, err);
}

static bool same_mark(const struct ledger_mark *one, const struct ledger_mark *other)
{
    return one->sequence == other->sequence && strcmp(one->hash, other->hash) == 0;
}

static int check_link(struct ledger_mark previous, json_t *record, struct error *err)
{
    CLEANUP(json_free) json_t *bare = json_copy(record);
    CLEANUP(buf_done) struct buf text = {0};
    json_object_del(bare, "hash");
    json_write(&text, bare);
    ledger_advance(&previous, buf_span(&text));
    if (strcmp(previous.hash, json_peek_text(record, "hash")) != 0)
        return TAMPERED(err, "record %" PRId64 " was edited or moved: its hash does not fit",
                        previous.sequence);
    return 0;
}

static int read_checkpoint(struct ledger_reader *reader, const json_t *record, struct error *err)
{
    const char *text = json_peek_text(json_object_get(record, "detail"), "checkpoint");
    struct ledger_mark mark = {0};
    bool pruned = false;
    if (ledger_open(reader->keys, span_of(text), &mark, &pruned, err) < 0) {
        if (err->code != ERR_UNKNOWN_KEY)
            return TAMPERED(err, "the checkpoint in record %" PRId64 " is not valid: %s",
                            reader->last.sequence + 1, err->message);
        reader->unknown_keys++;
        return 0;
    }
    if (pruned && reader->unanchored && mark.sequence == reader->first - 1) {
        CLEANUP(json_free) json_t *first = TAKE(reader->unanchored);
        return check_link(mark, first, err);
    }
    if (pruned || mark.sequence < reader->first)
        return 0;
    if (!same_mark(&mark, &reader->last))
        return TAMPERED(err, "records %" PRId64 " to %" PRId64 " are not those that were signed",
                        reader->signed_through + 1, mark.sequence);
    reader->signed_through = mark.sequence;
    return 0;
}

int ledger_read(struct ledger_reader *reader, json_t *record, struct error *err)
{
    struct ledger_mark mark = {0};
    if (read_mark(record, &mark, err) < 0)
        return TAMPERED(err, "what follows record %" PRId64 " is damaged: %s",
                        reader->last.sequence, err->message);
    if (reader->first == 0 && mark.sequence > 1)
        reader->unanchored = json_incref(record);
    else if (mark.sequence != reader->last.sequence + 1)
        return TAMPERED(
            err, "record %" PRId64 " follows record %" PRId64 ": some were removed or reordered",
            mark.sequence, reader->last.sequence);
    else if (check_link(reader->last, record, err) < 0)
        return -1;
    reader->first = reader->first ? reader->first : mark.sequence;

    const char *event = json_peek_text(record, "event");
    if ((strcmp(event, EVENT_CHECKPOINT) == 0 || strcmp(event, EVENT_PRUNE) == 0) &&
        read_checkpoint(reader, record, err) < 0)
        return -1;
    if (mark.sequence == reader->expected.sequence && !same_mark(&mark, &reader->expected))
        return TAMPERED(
            err, "the log up to record %" PRId64 " is not the one that your checkpoint signed",
            mark.sequence);
    reader->last = mark;
    return 0;
}

int ledger_finish(const struct ledger_reader *reader, struct error *err)
{
    int64_t expected = reader->expected.sequence;
    if (reader->first == 0)
        return TAMPERED(err, "the log is empty");
    if (reader->unanchored)
        return TAMPERED(err,
                        "the records before %" PRId64 " are gone, and no record with a valid "
                        "signature says that they were pruned",
                        reader->first);
    if (expected > reader->last.sequence)
        return TAMPERED(err,
                        "the tail was cut: the log ends at record %" PRId64
                        ", and your checkpoint is of record %" PRId64,
                        reader->last.sequence, expected);
    if (expected > 0 && expected < reader->first)
        return TAMPERED(
            err, "your checkpoint is of record %" PRId64 ", which has been pruned; use a later one",
            expected);
    return 0;
}

void ledger_reader_done(struct ledger_reader *reader)
{
    json_free(&reader->unanchored);
}
