#include "tokens/token.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tokens/envelope.h"

int token_sign(const struct signing_key *key, const struct claims *claims, char **out,
               struct error *err)
{
    if (claims_check(claims, err) < 0)
        return error_set(err, ERR_USAGE, "cannot sign the token: %s", err->message);

    CLEANUP(buf_done) struct buf payload = {0};
    claims_begin(&payload, NULL, claims, CLAIMS_WHOLE);
    buf_add_char(&payload, '}');
    CLEANUP(secret_free) char *text = envelope_seal_text(key, ENVELOPE_TOKEN, buf_span(&payload));
    if (strlen(text) > TOKEN_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "the token would take %zu bytes, and the limit is %d; give it fewer "
                         "rights, or list them in a set of the policy and name that as @SET",
                         strlen(text), TOKEN_MAX_BYTES);
    *out = TAKE(text);
    return 0;
}

static int check_size(struct span text, struct error *err)
{
    if (text.len > TOKEN_MAX_BYTES)
        return error_set(err, ERR_MALFORMED, "it exceeds %d bytes", TOKEN_MAX_BYTES);
    return 0;
}

static int check_issuer(const struct keyring *keys, const json_t *payload, struct error *err)
{
    CLEANUP(string_free) char *issuer = json_to_bytes(json_object_get(payload, "iss"));
    if (!issuer || strcmp(issuer, keys->issuer) != 0)
        return error_set(err, ERR_UNKNOWN_KEY, "it was issued by another installation");
    return 0;
}

static int invalid(struct error *err)
{
    return error_set(err, err->code, "invalid token: %s; get a new one from `writ token mint`",
                     err->message);
}

int token_verify_signature(const struct keyring *keys, struct span text, struct claims *out,
                           struct error *err)
{
    /* Signature first, so that claims are only ever parsed from bytes an issuer wrote. */
    CLEANUP(json_free) json_t *payload = NULL;
    if (check_size(text, err) < 0 || envelope_open(keys, ENVELOPE_TOKEN, text, &payload, err) < 0 ||
        check_issuer(keys, payload, err) < 0 || claims_from_json(payload, out, err) < 0)
        return invalid(err);
    return 0;
}

static int check_lifetime(const struct claims *claims, int64_t now_s, struct error *err)
{
    CLEANUP(buf_done) struct buf time = {0};
    if (now_s >= claims->expires_s) {
        time_format(&time, claims->expires_s);
        return error_set(err, ERR_EXPIRED,
                         "token %s (%s) expired at %s; ask its parent or an admin for a new one",
                         claims->id, claims->actor, buf_text(&time));
    }
    if (claims->issued_s - TOKEN_CLOCK_SKEW_S > now_s) {
        time_format(&time, claims->issued_s);
        return error_set(err, ERR_EXPIRED,
                         "token %s (%s) is not valid before %s; check this machine's clock",
                         claims->id, claims->actor, buf_text(&time));
    }
    return 0;
}

int token_verify(const struct keyring *keys, struct span text, int64_t now_s, struct claims *out,
                 struct error *err)
{
    CLEANUP(claims_done) struct claims claims = {0};
    if (token_verify_signature(keys, text, &claims, err) < 0 ||
        check_lifetime(&claims, now_s, err) < 0)
        return -1;
    *out = claims;
    claims = (struct claims){0};
    return 0;
}

int token_peek(struct span text, struct claims *out, struct error *err)
{
    CLEANUP(json_free) json_t *payload = NULL;
    if (check_size(text, err) < 0 || envelope_peek(ENVELOPE_TOKEN, text, &payload, err) < 0 ||
        claims_from_json(payload, out, err) < 0)
        return invalid(err);
    return 0;
}
