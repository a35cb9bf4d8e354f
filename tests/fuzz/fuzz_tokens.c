/* Tokens, proofs, keys and the audit log. Inputs are signed here, to get past the signature. */
#include "tests/fuzz/fuzz.h"
#include "tokens/base64.h"
#include "tokens/cipher.h"
#include "tokens/envelope.h"
#include "tokens/ledger.h"
#include "tokens/proof.h"
#include "tokens/token.h"

#define NOW_S 1000

static struct signing_key key;
static struct keyring *keys;

__attribute__((constructor)) static void make_keys(void)
{
    signing_key_from_seed(&key, (const uint8_t[KEY_SEED_BYTES]){0});
    keys = keyring_new("issuer");
    keyring_add(keys, &key.public);
}

static char *signed_text(const char *header, const char *payload)
{
    struct buf text = {0};
    uint8_t signature[KEY_SIGNATURE_BYTES];
    base64url_encode(&text, header, strlen(header));
    buf_add_char(&text, '.');
    base64url_encode(&text, payload, strlen(payload));
    key_sign(&key, buf_span(&text), signature);
    buf_add_char(&text, '.');
    base64url_encode(&text, signature, sizeof(signature));
    return buf_take(&text);
}

/* Without a key, nothing opens. */
static void fuzz_forgery(const struct input *input)
{
    struct error err = {0};
    struct ledger_mark mark;
    bool pruned = false;
    CLEANUP(claims_done) struct claims claims = {0};
    CLEANUP(string_free) char *id = NULL;
    HOLDS(!accepted(token_verify(keys, input->bytes, NOW_S, &claims, &err), &err));
    HOLDS(!accepted(ledger_open(keys, input->bytes, &mark, &pruned, &err), &err));
    HOLDS(!cipher_open(&(struct cipher_key){0}, span_of("context"), input->bytes));
    accepted(token_peek(input->bytes, &claims, &err), &err);
    accepted(envelope_key_id(ENVELOPE_TOKEN, input->bytes, &id, &err), &err);
}

/* Claims that were accepted mean the same once they are written and read again. */
static void check_claims(const struct claims *claims)
{
    struct error err;
    CLEANUP(buf_done) struct buf text = {0};
    claims_begin(&text, NULL, claims, CLAIMS_WHOLE);
    buf_add_char(&text, '}');
    CLEANUP(json_free) json_t *read = json_or_null(text.data);
    CLEANUP(claims_done) struct claims again = {0};
    HOLDS(claims_from_json(read, &again, &err) == 0);
    CLEANUP(buf_done) struct buf text_again = {0};
    claims_begin(&text_again, NULL, &again, CLAIMS_WHOLE);
    buf_add_char(&text_again, '}');
    HOLDS(span_equals(buf_span(&text), buf_text(&text_again)));
}

static void fuzz_claims(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *value = json_or_null(input->fields[0]);
    CLEANUP(claims_done) struct claims claims = {0};
    if (accepted(claims_from_json(value, &claims, &err), &err))
        check_claims(&claims);
}

/* Fields, here and for a proof: the header and the payload. */
static void fuzz_token(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *text = signed_text(input->fields[0], input->fields[1]);
    CLEANUP(claims_done) struct claims claims = {0};
    if (!accepted(token_verify(keys, span_of(text), NOW_S, &claims, &err), &err))
        return;
    HOLDS(claims.expires_s > NOW_S && same_text(claims.issuer, keys->issuer));
    check_claims(&claims);

    CLEANUP(claims_done) struct claims altered = {0};
    text[(size_t)claims.expires_s % strlen(text)] ^= 2;
    HOLDS(token_verify(keys, span_of(text), NOW_S, &altered, &err) < 0);
}

static void fuzz_proof(const struct input *input)
{
    struct error err = {0};
    struct proof_target target = {"POST", "https://example.com/v1/check?a",
                                  span_of(input->fields[2])};
    CLEANUP(string_free) char *text = signed_text(input->fields[0], input->fields[1]);
    CLEANUP(proof_done) struct proof proof = {0};
    if (accepted(proof_verify(span_of(text), &target, NOW_S, &proof, &err), &err))
        HOLDS(same_text(proof.key.id, key.public.id) &&
              llabs(proof.issued_s - NOW_S) <= PROOF_SKEW_S);
}

static void fuzz_key_set(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *value = json_or_null(input->fields[0]);
    CLEANUP(keyring_free) struct keyring *read = NULL;
    CLEANUP(keyring_free) struct keyring *again = NULL;
    if (!accepted(keyring_from_jwks(value, &read, &err), &err))
        return;
    CLEANUP(json_free) json_t *written = keyring_to_jwks(read);
    HOLDS(keyring_from_jwks(written, &again, &err) == 0 && again->count == read->count);
    for (size_t i = 0; i < read->count; i++)
        HOLDS(key_check_id(read->keys[i].id, &err) == 0 && keyring_find(again, read->keys[i].id));
}

/* Does as the server would. "signs" asks for a checkpoint, and a "hash" that is given stays. */
static void chain_record(json_t *record, struct ledger_mark *mark)
{
    const json_t *signs = json_object_get(record, "signs");
    if (signs) {
        CLEANUP(string_free) char *text = ledger_sign(&key, mark, json_is_true(signs), NOW_S);
        json_put(record, "detail", json_pack("{ss}", "checkpoint", text));
    }
    if (!json_object_get(record, "sequence"))
        json_put(record, "sequence", json_integer(mark->sequence + 1));
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, record);
    ledger_advance(mark, buf_span(&text));
    if (!json_object_get(record, "hash"))
        json_put(record, "hash", json_string(mark->hash));
}

/* A list of records, of which those with "lost" go missing. Only a loss at either end may pass. */
static void fuzz_ledger(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *records = json_or_null(input->fields[0]);
    CLEANUP(ledger_reader_done) struct ledger_reader reader = {.keys = keys};
    struct ledger_mark mark = {0};
    bool gap = false;
    for (size_t i = 0; i < json_array_size(records) && i < 64; i++) {
        json_t *record = json_array_get(records, i);
        if (!json_is_object(record))
            continue;
        bool is_forged = json_object_get(record, "sequence") || json_object_get(record, "hash");
        chain_record(record, &mark);
        if (json_object_get(record, "lost"))
            gap = reader.first > 0;
        else if (accepted(ledger_read(&reader, record, &err), &err))
            HOLDS(!gap || is_forged);
        else
            return;
    }
    accepted(ledger_finish(&reader, &err), &err);
}

const struct parser parsers[] = {
    {'f', fuzz_forgery},
    {'c', fuzz_claims},
    {'t', fuzz_token},
    {'p', fuzz_proof},
    {'k', fuzz_key_set},
    {'l', fuzz_ledger},
    {0},
};
