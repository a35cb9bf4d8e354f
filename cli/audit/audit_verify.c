#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "cli/audit/audit_reader.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "executor/lease/keys.h"
#include "tokens/ledger.h"

#define SMALL_FILE_MAX_BYTES ((size_t)1 << 20)

static const struct flag flags[] = {
    {"--checkpoint", FLAG_TEXT, "FILE", "from `writ audit checkpoint`; the log must lead up to it"},
    {"--keys", FLAG_TEXT, "FILE", "a copy of /.well-known/jwks.json, in place of the server's"},
    {0},
};

static int load_keys(const char *path, struct session *session, struct keyring **out,
                     struct error *err)
{
    if (!path)
        return keys_fetch(session->client, out, err);
    CLEANUP(json_free) json_t *jwks = NULL;
    if (document_read_json(path, SMALL_FILE_MAX_BYTES, &jwks, err) < 0)
        return -1;
    return keyring_from_jwks(jwks, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int load_checkpoint(const char *path, struct ledger_reader *ledger, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    bool pruned = false;
    if (document_read_text(path, SMALL_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    struct span checkpoint = span_trim(buf_span(&text));
    CLEANUP(json_free) json_t *printed = NULL;
    if (json_parse(checkpoint, &printed, err) == 0)
        checkpoint = span_of(json_peek_text(printed, "checkpoint"));
    if (checkpoint.len == 0 || memchr(checkpoint.data, '\n', checkpoint.len))
        return error_set(err, ERR_USAGE,
                         "%s must hold one checkpoint, as `writ audit checkpoint` prints it",
                         document_name(path));
    if (ledger_open(ledger->keys, checkpoint, &ledger->expected, &pruned, err) < 0)
        return error_wrap(err, "%s is not a checkpoint of this server", document_name(path));
    return 0;
}

static int read_line(void *ledger, struct span line, struct error *err)
{
    CLEANUP(json_free) json_t *record = NULL;
    if (span_trim(line).len == 0)
        return 0;
    if (json_parse(line, &record, err) < 0)
        return error_set(err, ERR_USAGE, "it is not a record as `writ audit --json` prints them");
    return ledger_read(ledger, record, err);
}

/* The pages go by number, so they would miss a record before 1, and never cross a huge gap. */
static int check_numbers(const struct audit_reader *reader, const struct ledger_reader *ledger,
                         struct error *err)
{
    if (reader->first < 1 && reader->after != 0)
        return error_set(err, ERR_BAD_SIGNATURE, "record %" PRId64 " was added before the first",
                         reader->first);
    if (reader->after != ledger->last.sequence)
        return error_set(err, ERR_BAD_SIGNATURE,
                         "the log goes on after record %" PRId64
                         ", but not with the next: some were removed or renumbered",
                         ledger->last.sequence);
    return 0;
}

static int read_server(struct session *session, struct ledger_reader *ledger, struct error *err)
{
    CLEANUP(audit_reader_done) struct audit_reader reader = {.session = session};
    do {
        CLEANUP(json_free) json_t *records = NULL;
        if (audit_reader_next(&reader, false, AUDIT_PAGE_RECORDS, &records, err) < 0)
            return -1;
        /* Pruning has overtaken the reading, so the log now starts here. */
        if (reader.first > ledger->last.sequence + 1) {
            ledger_reader_done(ledger);
            *ledger = (struct ledger_reader){ledger->keys, .expected = ledger->expected};
        }
        for (size_t i = 0; i < json_array_size(records); i++)
            if (ledger_read(ledger, json_array_get(records, i), err) < 0)
                return -1;
        if (check_numbers(&reader, ledger, err) < 0)
            return -1;
    } while (reader.more);
    return 0;
}

static void print_outcome(const struct arguments *arguments, const struct ledger_reader *ledger)
{
    int64_t through = ledger->signed_through > ledger->expected.sequence
                          ? ledger->signed_through
                          : ledger->expected.sequence;
    CLEANUP(json_free)
    json_t *outcome =
        json_pack("{s:I, s:I, s:I, s:I}", "first", (json_int_t)ledger->first, "last",
                  (json_int_t)ledger->last.sequence, "signed_through", (json_int_t)through,
                  "unchecked_checkpoints", (json_int_t)ledger->unknown_keys);
    if (output_json(arguments, outcome))
        return;
    printf("Records %" PRId64 " to %" PRId64 " form one chain", ledger->first,
           ledger->last.sequence);
    if (through > 0)
        printf(", which is signed up to record %" PRId64 ".\n", through);
    else
        puts(", but no checkpoint signs it.");
    if (ledger->unknown_keys > 0)
        printf("%zu checkpoint%s could not be checked: the key is revoked or unknown.\n",
               ledger->unknown_keys, output_plural(ledger->unknown_keys));
    if (ledger->expected.sequence == 0)
        puts("Without --checkpoint, a log that was cut short or rewritten whole would pass too.");
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *file = arguments->operands.count ? arguments->operands.items[0] : NULL;
    const char *keys_file = arguments_text(arguments, "--keys");
    const char *checkpoint = arguments_text(arguments, "--checkpoint");
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(keyring_free) struct keyring *keys = NULL;
    if (((!file || !keys_file) && session_open(arguments, FALLBACK_ADMIN, &session, err) < 0) ||
        load_keys(keys_file, &session, &keys, err) < 0)
        return -1;
    CLEANUP(ledger_reader_done) struct ledger_reader ledger = {.keys = keys};
    if ((checkpoint && load_checkpoint(checkpoint, &ledger, err) < 0) ||
        (file ? document_read_lines(file, read_line, &ledger, err)
              : read_server(&session, &ledger, err)) < 0 ||
        ledger_finish(&ledger, err) < 0)
        return -1;
    print_outcome(arguments, &ledger);
    return STATUS_DONE;
}

const struct verb verb_audit_verify = {
    .name = "audit verify",
    .summary = "Find a record that was edited, removed or reordered",
    .details = "It checks the server's log, or a FILE from `writ audit --json` with no filter\n"
               "and with its members in their order. It exits 1 if the log is not whole.\n",
    .examples = "writ audit verify --checkpoint audit.checkpoint\n"
                "writ audit verify audit.jsonl --keys jwks.json\n",
    .syntax = {"[FILE]", 0, 1, .flags = {flags}},
    .run = run,
};
