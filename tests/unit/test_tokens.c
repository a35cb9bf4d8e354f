/* Keys, envelopes and claims: the published vectors, round trips and forgeries. */
#include "tests/unit/support.h"
#include "tokens/base64.h"
#include "tokens/cipher.h"
#include "tokens/envelope.h"
#include "tokens/proof.h"
#include "tokens/secret.h"
#include "tokens/token.h"

/* RFC 8037, appendix A. */
#define RFC_SEED "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"
#define RFC_PUBLIC "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"
#define RFC_KID "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
#define RFC_MESSAGE "eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc"
#define RFC_SIGNATURE \
    "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg"

#define HEADER(members) "{'kid':'" RFC_KID "'," members "}"
#define GOOD_HEADER HEADER("'alg':'EdDSA','typ':'at+jwt'")
#define GOOD_CLAIMS                                                                         \
    "{'iss':'here','aud':'writ','sub':'web','iat':1000,'exp':2000,'jti':'c3',"              \
    "'ancestors':['a1','b2'],'repo':'/srv/r','home':'/home/me','authorization_details':["   \
    "{'type':'writ','effect':'allow','action':'read','resource':['src/**','@toolchains']}," \
    "{'type':'writ','effect':'deny','action':'db.query','resource':['drop *']}],"           \
    "'own':['src/**'],'unlisted':'ask','delegate_only':true,'max_runs':0}"
#define NOW_S 1500

static struct signing_key rfc_key(void)
{
    CLEANUP(buf_done) struct buf seed = {0};
    assert_true(base64url_decode(&seed, span_of(RFC_SEED)));
    struct signing_key key;
    signing_key_from_seed(&key, (const uint8_t *)seed.data);
    return key;
}

static struct keyring *rfc_keyring(void)
{
    struct signing_key key = rfc_key();
    struct keyring *keys = keyring_new("here");
    keyring_add(keys, &key.public);
    return keys;
}

static void add_part(struct buf *token, const char *json)
{
    CLEANUP(string_free) char *quoted = xstrdup(json);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    base64url_encode(token, quoted, strlen(quoted));
}

/* Signs any header and payload, as only the key's holder could. */
static char *forge(const char *header, const char *payload)
{
    struct signing_key key = rfc_key();
    struct buf token = {0};
    add_part(&token, header);
    buf_add_char(&token, '.');
    add_part(&token, payload);
    uint8_t signature[KEY_SIGNATURE_BYTES];
    key_sign(&key, buf_span(&token), signature);
    buf_add_char(&token, '.');
    base64url_encode(&token, signature, sizeof(signature));
    return buf_take(&token);
}

static int verify(const char *text, int64_t now_s, struct error *err)
{
    CLEANUP(keyring_free) struct keyring *keys = rfc_keyring();
    CLEANUP(claims_done) struct claims claims = {0};
    int result = token_verify(keys, span_of(text), now_s, &claims, err);
    assert_int_equal(result == 0, claims.id != NULL);
    return result;
}

TEST(the_rfc_8037_vectors)
{
    struct signing_key key = rfc_key();
    struct buf text = {0};
    base64url_encode(&text, key.public.bytes, sizeof(key.public.bytes));
    expect_text(buf_take(&text), RFC_PUBLIC);
    assert_string_equal(key.public.id, RFC_KID);

    uint8_t signature[KEY_SIGNATURE_BYTES];
    key_sign(&key, span_of(RFC_MESSAGE), signature);
    base64url_encode(&text, signature, sizeof(signature));
    expect_text(buf_take(&text), RFC_SIGNATURE);
    assert_true(key_verify(&key.public, span_of(RFC_MESSAGE), signature));
    assert_false(key_verify(&key.public, span_of(RFC_MESSAGE "A"), signature));
}

TEST(claims_survive_signing)
{
    struct error err;
    struct signing_key key = rfc_key();
    CLEANUP(keyring_free) struct keyring *keys = rfc_keyring();
    CLEANUP(json_free) json_t *written = json_of(GOOD_CLAIMS);
    CLEANUP(claims_done) struct claims claims = {0};
    SUCCEEDS(claims_from_json(written, &claims, &err));
    assert_int_equal(claims.max_runs, 0);
    assert_true(claims.max_children == CLAIMS_UNLIMITED);

    CLEANUP(secret_free) char *token = NULL;
    CLEANUP(claims_done) struct claims verified = {0};
    SUCCEEDS(token_sign(&key, &claims, &token, &err));
    SUCCEEDS(token_verify(keys, span_of(token), NOW_S, &verified, &err));
    CLEANUP(buf_done) struct buf text = {0};
    claims_begin(&text, NULL, &verified, CLAIMS_WHOLE);
    buf_add_char(&text, '}');
    CLEANUP(json_free) json_t *read = NULL;
    SUCCEEDS(json_parse(buf_span(&text), &read, &err));
    assert_true(json_equal(read, written));
}

TEST(what_could_not_be_verified_is_not_signed)
{
    struct error err;
    struct signing_key key = rfc_key();
    CLEANUP(json_free) json_t *written = json_of(GOOD_CLAIMS);
    CLEANUP(claims_done) struct claims claims = {0};
    SUCCEEDS(claims_from_json(written, &claims, &err));
    char *token = NULL;
    for (size_t i = 0; i < 8; i++)
        strings_adopt(&claims.own, repeated("a", 1000 + i));
    FAILS(token_sign(&key, &claims, &token, &err), ERR_TOO_LARGE, "8192");
    claims.repo[0] = 'x';
    FAILS(token_sign(&key, &claims, &token, &err), ERR_USAGE, "absolute");
}

TEST(a_lifetime_has_two_ends)
{
    struct error err;
    CLEANUP(string_free) char *token = forge(GOOD_HEADER, GOOD_CLAIMS);
    SUCCEEDS(verify(token, 1999, &err));
    FAILS(verify(token, 2000, &err), ERR_EXPIRED, "expired at 1970-01-01T00:33:20Z");
    SUCCEEDS(verify(token, 1000 - TOKEN_CLOCK_SKEW_S, &err));
    FAILS(verify(token, 999 - TOKEN_CLOCK_SKEW_S, &err), ERR_EXPIRED, "clock");
}

TEST(forged_headers_are_refused)
{
    static const struct {
        const char *header;
        enum error_code code;
    } cases[] = {
        {"{'alg':'none'}", ERR_BAD_SIGNATURE},
        {HEADER("'alg':'none','typ':'at+jwt'"), ERR_BAD_SIGNATURE},
        {HEADER("'alg':'HS256','typ':'at+jwt'"), ERR_BAD_SIGNATURE},
        {HEADER("'alg':'eddsa','typ':'at+jwt'"), ERR_BAD_SIGNATURE},
        {HEADER("'alg':'none','alg':'EdDSA','typ':'at+jwt'"), ERR_MALFORMED},
        {HEADER("'alg':'EdDSA','typ':'JWT'"), ERR_MALFORMED},
        {HEADER("'alg':'EdDSA','typ':'at+jwt\\u0000x'"), ERR_MALFORMED},
        {HEADER("'alg':'EdDSA','typ':'at+jwt','crit':['exp']"), ERR_MALFORMED},
        {HEADER("'alg':'EdDSA','typ':'at+jwt','jwk':{}"), ERR_MALFORMED},
        {"{'alg':'EdDSA','typ':'at+jwt','kid':1}", ERR_MALFORMED},
        {"{'alg':'EdDSA','typ':'at+jwt','kid':'other'}", ERR_UNKNOWN_KEY},
        {"[]", ERR_MALFORMED},
    };
    struct error err;
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(string_free) char *token = forge(cases[i].header, GOOD_CLAIMS);
        FAILS(verify(token, NOW_S, &err), cases[i].code, "invalid token");
    }
    CLEANUP(string_free) char *token = forge(HEADER("'alg':'Ed25519','typ':'at+jwt'"), GOOD_CLAIMS);
    SUCCEEDS(verify(token, NOW_S, &err));
}

TEST(signed_but_wrong_claims_are_refused)
{
    static const char *const changes[] = {
        "{'aud':'other'}",
        "{'aud':['writ']}",
        "{'sub':'system'}",
        "{'exp':null}",
        "{'exp':'2000'}",
        "{'exp':2e3}",
        "{'iat':-1}",
        "{'jti':'../x'}",
        "{'ancestors':'a1'}",
        "{'ancestors':['']}",
        "{'repo':'r'}",
        "{'home':'/a/../b'}",
        "{'own':['/etc']}",
        "{'unlisted':'allow'}",
        "{'max_runs':-1}",
        "{'delegate_only':1}",
        "{'scope':'all'}",
        "{'repo':1}",
        "{'limits':{'disk':1}}",
        "{'cnf':{'jkt':'short'}}",
        "{'cnf':{'x5t#S256':'a'}}",
        "{'authorization_details':[{'type':'x','effect':'deny','action':'env','resource':['A']}]}",
        "{'authorization_details':[{'type':'writ','effect':'deny','action':'x','resource':['A']}]}",
        "{'authorization_details':[{'type':'writ','effect':'deny','action':'env','resource':[]}]}",
        "{'iss':'there'}",
    };
    for (size_t i = 0; i < COUNT(changes); i++) {
        struct error err;
        struct signing_key key = rfc_key();
        CLEANUP(json_free) json_t *claims = json_of(GOOD_CLAIMS);
        CLEANUP(json_free) json_t *change = json_of(changes[i]);
        json_object_update(claims, change);
        CLEANUP(string_free) char *token = envelope_seal(&key, ENVELOPE_TOKEN, claims);
        FAILS(verify(token, NOW_S, &err),
              json_object_get(change, "iss") ? ERR_UNKNOWN_KEY : ERR_MALFORMED, "invalid token");
    }
}

TEST(a_token_has_one_spelling)
{
    struct error err;
    CLEANUP(string_free) char *token = forge(GOOD_HEADER, GOOD_CLAIMS);
    size_t len = strlen(token);
    for (size_t i = 0; i < len; i++) {
        CLEANUP(string_free) char *cut = xstrndup(token, i);
        FAILS(verify(cut, NOW_S, &err), err.code, "invalid token");
        CLEANUP(string_free) char *altered = xstrdup(token);
        altered[i] = (char)(altered[i] ^ 1 << i % 8);
        FAILS(verify(altered, NOW_S, &err), err.code, "invalid token");
    }
    static const char *const endings[] = {"=", "==", "\n", " ", "A"};
    for (size_t i = 0; i < COUNT(endings); i++) {
        CLEANUP(string_free) char *longer = xasprintf("%s%s", token, endings[i]);
        FAILS(verify(longer, NOW_S, &err), ERR_BAD_SIGNATURE, "altered");
    }
    /* The last digit has four spare bits, so a lax decoder reads its neighbour the same. */
    token[len - 1]++;
    FAILS(verify(token, NOW_S, &err), ERR_BAD_SIGNATURE, "altered");
    strrchr(token, '.')[1] = '\0';
    FAILS(verify(token, NOW_S, &err), ERR_BAD_SIGNATURE, "altered");

    CLEANUP(claims_done) struct claims shown = {0};
    SUCCEEDS(token_peek(span_of(token), &shown, &err));
    assert_string_equal(shown.actor, "web");
    CLEANUP(string_free) char *huge = repeated("a", TOKEN_MAX_BYTES + 1);
    FAILS(verify(huge, NOW_S, &err), ERR_MALFORMED, "8192");
}

TEST(receipts_and_tokens_do_not_pass_as_each_other)
{
    struct error err;
    struct signing_key key = rfc_key();
    CLEANUP(keyring_free) struct keyring *keys = rfc_keyring();
    CLEANUP(json_free) json_t *payload = json_of(GOOD_CLAIMS);
    CLEANUP(string_free) char *receipt = envelope_seal(&key, ENVELOPE_RECEIPT, payload);
    CLEANUP(string_free) char *token = envelope_seal(&key, ENVELOPE_TOKEN, payload);
    CLEANUP(json_free) json_t *opened = NULL;
    FAILS(verify(receipt, NOW_S, &err), ERR_MALFORMED, "typ");
    FAILS(envelope_open(keys, ENVELOPE_RECEIPT, span_of(token), &opened, &err), ERR_MALFORMED,
          "typ");
    SUCCEEDS(envelope_open(keys, ENVELOPE_RECEIPT, span_of(receipt), &opened, &err));
    assert_true(json_equal(opened, payload));
}

TEST(key_sets_go_both_ways)
{
#define JWKS(members) "{'issuer':'here','keys':[{'kty':'OKP','crv':'Ed25519'," members "}]}"
    struct error err;
    CLEANUP(keyring_free) struct keyring *keys = rfc_keyring();
    CLEANUP(json_free) json_t *published = keyring_to_jwks(keys);
    CLEANUP(json_free)
    json_t *expected = json_of(JWKS("'use':'sig','kid':'" RFC_KID "','x':'" RFC_PUBLIC "'"));
    assert_true(json_equal(published, expected));

    CLEANUP(keyring_free) struct keyring *read = NULL;
    json_array_append_new(json_object_get(published, "keys"), json_of("{'kty':'RSA'}"));
    SUCCEEDS(keyring_from_jwks(published, &read, &err));
    assert_int_equal(read->count, 1);
    assert_non_null(keyring_find(read, RFC_KID));

    static const char *const wrong[][2] = {
        {JWKS("'kid':'x','x':'" RFC_PUBLIC "'"), "thumbprint"},
        {JWKS("'kid':'" RFC_KID "','x':'AAAA'"), "32 bytes"},
        {"{'keys':[]}", "issuer"},
    };
    for (size_t i = 0; i < COUNT(wrong); i++) {
        CLEANUP(json_free) json_t *jwks = json_of(wrong[i][0]);
        FAILS(keyring_from_jwks(jwks, &read, &err), ERR_USAGE, wrong[i][1]);
    }
}

TEST(ids_are_hex_and_hashes_depend_on_the_key)
{
    CLEANUP(string_free) char *first = secret_random_hex(SECRET_ID_BYTES);
    CLEANUP(string_free) char *second = secret_random_hex(SECRET_ID_BYTES);
    assert_int_equal(strspn(first, "0123456789abcdef"), 2 * SECRET_ID_BYTES);
    assert_string_not_equal(first, second);

    struct hash_key key;
    secret_random(&key, sizeof(key));
    struct digest keyed = secret_hash(&key, span_of("abc"));
    struct digest again = secret_hash(&key, span_of("abc"));
    struct digest plain = secret_hash(NULL, span_of("abc"));
    assert_true(digest_equals(&keyed, &again));
    assert_false(digest_equals(&keyed, &plain));
    /* From `printf abc | b2sum -l 256`. */
    expect_text(digest_to_hex(&plain),
                "bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319");
}

TEST(oversized_parts_are_refused)
{
    struct error err;
    char *key_id = NULL;
    CLEANUP(string_free) char *blanks = repeated(" ", 400);
    CLEANUP(string_free) char *header = xasprintf(GOOD_HEADER "%s", blanks);
    CLEANUP(string_free) char *token = forge(header, GOOD_CLAIMS);
    FAILS(verify(token, NOW_S, &err), ERR_MALFORMED, "header exceeds 512");
    FAILS(envelope_key_id(ENVELOPE_TOKEN, span_of(token), &key_id, &err), ERR_MALFORMED, "512");

    CLEANUP(json_free) json_t *written = json_of(GOOD_CLAIMS);
    CLEANUP(claims_done) struct claims claims = {0};
    json_t *ancestors = json_object_get(written, "ancestors");
    while (json_array_size(ancestors) < 16)
        json_array_append_new(ancestors, json_string("a"));
    SUCCEEDS(claims_from_json(written, &claims, &err));
    json_array_append_new(ancestors, json_string("a"));
    FAILS(claims_from_json(written, &claims, &err), ERR_MALFORMED, "more than 16 ancestors");

    CLEANUP(keyring_free) struct keyring *keys = rfc_keyring();
    CLEANUP(json_free) json_t *jwks = keyring_to_jwks(keys);
    json_t *list = json_object_get(jwks, "keys");
    while (json_array_size(list) <= KEYRING_MAX_KEYS)
        json_array_append(list, json_array_get(list, 0));
    FAILS(keyring_from_jwks(jwks, &keys, &err), ERR_USAGE, "more than 256 keys");
}

TEST(a_proof_is_for_one_request_at_one_time)
{
    static const struct {
        const char *method, *url, *token;
        int64_t now_s;
        const char *fault;
    } cases[] = {
        {"GET", "https://EXAMPLE.com:443/a?b", "t", NOW_S - PROOF_SKEW_S, NULL},
        {"GET", "https://example.com/a", "t", NOW_S + PROOF_SKEW_S, NULL},
        {"PUT", "https://example.com/a", "t", NOW_S, "\"htm\""},
        {"GET", "https://example.com/A", "t", NOW_S, "\"htu\""},
        {"GET", "https://example.com/a", "u", NOW_S, "\"ath\""},
        {"GET", "https://example.com/a", "t", NOW_S - PROOF_SKEW_S - 1, "\"iat\""},
        {"GET", "https://example.com/a", "t", NOW_S + PROOF_SKEW_S + 1, "\"iat\""},
    };
    struct signing_key key = rfc_key();
    struct proof_target made_for = {"GET", "https://example.com/a", span_of("t")};
    CLEANUP(string_free) char *text = proof_sign(&key, &made_for, NULL, NOW_S);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        CLEANUP(proof_done) struct proof proof = {0};
        struct proof_target target = {cases[i].method, cases[i].url, span_of(cases[i].token)};
        int result = proof_verify(span_of(text), &target, cases[i].now_s, &proof, &err);
        if (cases[i].fault)
            FAILS(result, ERR_BAD_PROOF, cases[i].fault);
        else
            SUCCEEDS(result);
    }
}

TEST(a_sealed_text_opens_only_as_it_was_sealed)
{
    struct cipher_key key = {{1}};
    struct span context = span_of("here");
    CLEANUP(string_free) char *sealed = cipher_seal(&key, context, span_of("secret"));
    expect_text(cipher_open(&key, context, span_of(sealed)), "secret");
    expect_text(cipher_open(&(struct cipher_key){{2}}, context, span_of(sealed)), NULL);
    expect_text(cipher_open(&key, span_of("there"), span_of(sealed)), NULL);
    for (size_t len = 0; sealed[len]; len++)
        expect_text(cipher_open(&key, context, (struct span){sealed, len}), NULL);
}

TEST(both_encoders_spell_bytes_alike)
{
    char bytes[3 * 256];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (char)(i * 37 + i / 256);
    for (size_t len = 0; len <= sizeof(bytes); len++) {
        CLEANUP(buf_done) struct buf careful = {0};
        CLEANUP(buf_done) struct buf quick = {0};
        base64url_encode(&careful, bytes, len);
        base64url_encode_public(&quick, (struct span){bytes, len});
        assert_string_equal(buf_text(&quick), buf_text(&careful));
    }
}

TEST(secrets_are_equal_only_in_every_byte)
{
    char one[200] = {0};
    char other[sizeof(one)] = {0};
    for (size_t len = 1; len <= sizeof(one); len++) {
        assert_true(secret_equals((struct span){one, len}, (struct span){other, len}));
        assert_false(secret_equals((struct span){one, len - 1}, (struct span){other, len}));
        for (size_t i = 0; i < len; other[i++] = 0) {
            other[i] = 1;
            assert_false(secret_equals((struct span){one, len}, (struct span){other, len}));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rfc_8037_vectors),
        cmocka_unit_test(claims_survive_signing),
        cmocka_unit_test(what_could_not_be_verified_is_not_signed),
        cmocka_unit_test(a_lifetime_has_two_ends),
        cmocka_unit_test(forged_headers_are_refused),
        cmocka_unit_test(signed_but_wrong_claims_are_refused),
        cmocka_unit_test(a_token_has_one_spelling),
        cmocka_unit_test(receipts_and_tokens_do_not_pass_as_each_other),
        cmocka_unit_test(key_sets_go_both_ways),
        cmocka_unit_test(ids_are_hex_and_hashes_depend_on_the_key),
        cmocka_unit_test(both_encoders_spell_bytes_alike),
        cmocka_unit_test(secrets_are_equal_only_in_every_byte),
        cmocka_unit_test(oversized_parts_are_refused),
        cmocka_unit_test(a_proof_is_for_one_request_at_one_time),
        cmocka_unit_test(a_sealed_text_opens_only_as_it_was_sealed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
