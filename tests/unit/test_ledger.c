/* The audit log's chain and checkpoints, against each way to alter a log. */
#include "tests/unit/support.h"
#include "tokens/ledger.h"

struct log {
    struct signing_key key;
    struct ledger_mark mark;
    json_t *records;
};

static struct log log_new(void)
{
    struct log log = {.records = json_array()};
    signing_key_from_seed(&log.key, (uint8_t[KEY_SEED_BYTES]){1});
    return log;
}

static void log_done(struct log *log)
{
    json_free(&log->records);
}

static void append(struct log *log, const char *event, const char *checkpoint)
{
    json_t *record = json_pack("{sI ss s{ss*}}", "sequence", (json_int_t)log->mark.sequence + 1,
                               "event", event, "detail", "checkpoint", checkpoint);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, record);
    ledger_advance(&log->mark, buf_span(&text));
    json_put(record, "hash", json_string(log->mark.hash));
    json_array_append_new(log->records, record);
}

static void append_signed(struct log *log, struct ledger_mark mark, bool pruned)
{
    CLEANUP(string_free) char *checkpoint = ledger_sign(&log->key, &mark, pruned, 0);
    append(log, pruned ? EVENT_PRUNE : EVENT_CHECKPOINT, checkpoint);
}

static int verify(const struct log *log, struct ledger_mark kept, struct error *err)
{
    CLEANUP(keyring_free) struct keyring *keys = keyring_new("here");
    keyring_add(keys, &log->key.public);
    CLEANUP(ledger_reader_done) struct ledger_reader reader = {.keys = keys, .expected = kept};
    for (size_t i = 0; i < json_array_size(log->records); i++)
        if (ledger_read(&reader, json_array_get(log->records, i), err) < 0)
            return -1;
    return ledger_finish(&reader, err);
}

static const struct ledger_mark none;

TEST(any_change_to_a_log_is_found)
{
    static const char *const changes[][2] = {
        {"{'event':'other'}", "record 2 was edited"},
        {"{'sequence':3}", "removed or reordered"},
        {"{'sequence':null}", "what follows record 1 is damaged"},
        {"{'hash':'00'}", "record 2 has no hash"},
    };
    for (size_t i = 0; i < COUNT(changes); i++) {
        struct error err;
        CLEANUP(log_done) struct log log = log_new();
        append(&log, "token.mint", NULL);
        append(&log, "token.revoke", NULL);
        SUCCEEDS(verify(&log, none, &err));
        CLEANUP(json_free) json_t *change = json_of(changes[i][0]);
        json_object_update(json_array_get(log.records, 1), change);
        FAILS(verify(&log, none, &err), ERR_BAD_SIGNATURE, changes[i][1]);
    }
}

TEST(a_log_that_was_chained_anew_fails_its_checkpoint)
{
    struct error err;
    CLEANUP(log_done) struct log real = log_new();
    append(&real, "token.revoke", NULL);
    struct ledger_mark signed_mark = real.mark;
    append_signed(&real, signed_mark, false);
    SUCCEEDS(verify(&real, none, &err));

    CLEANUP(log_done) struct log rewritten = log_new();
    append(&rewritten, "token.mint", NULL);
    append_signed(&rewritten, signed_mark, false);
    FAILS(verify(&rewritten, none, &err), ERR_BAD_SIGNATURE, "not those that were signed");

    CLEANUP(string_free) char *huge = repeated("a", 2049);
    append(&real, EVENT_CHECKPOINT, huge);
    FAILS(verify(&real, none, &err), ERR_BAD_SIGNATURE, "record 3 is not valid: it exceeds 2048");
}

TEST(a_kept_checkpoint_must_be_in_the_log)
{
    struct error err;
    CLEANUP(log_done) struct log log = log_new();
    append(&log, "token.mint", NULL);
    struct ledger_mark first = log.mark;
    append(&log, "token.revoke", NULL);
    append_signed(&log, first, true);
    SUCCEEDS(verify(&log, first, &err));

    json_array_remove(log.records, 0);
    SUCCEEDS(verify(&log, log.mark, &err));
    FAILS(verify(&log, first, &err), ERR_BAD_SIGNATURE, "has been pruned");

    append(&log, "token.mint", NULL);
    json_array_remove(log.records, 2);
    FAILS(verify(&log, log.mark, &err), ERR_BAD_SIGNATURE, "the tail was cut");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_change_to_a_log_is_found),
        cmocka_unit_test(a_log_that_was_chained_anew_fails_its_checkpoint),
        cmocka_unit_test(a_kept_checkpoint_must_be_in_the_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
