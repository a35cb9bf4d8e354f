#include "tokens/proof.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "tokens/base64.h"
#include "tokens/envelope.h"
#include "tokens/secret.h"

static char *token_hash(struct span token)
{
    struct digest digest = secret_sha256(token);
    struct buf text = {0};
    base64url_encode(&text, digest.bytes, sizeof(digest.bytes));
    return buf_take(&text);
}

/* Without its query, its fragment or a default port, and in lower case up to its path. */
static char *normal_url(const char *url)
{
    const char *slashes = strstr(url, "://");
    const char *host = slashes ? slashes + strlen("://") : url;
    const char *path = host + strcspn(host, "/?#");
    struct buf normal = {0};
    for (const char *at = url; at < path; at++)
        buf_add_char(&normal, (char)tolower((unsigned char)*at));
    const char *usual_port = text_starts_with(buf_text(&normal), "https:") ? ":443" : ":80";
    if (text_ends_with(buf_text(&normal), usual_port))
        buf_truncate(&normal, normal.len - strlen(usual_port));
    buf_add_text(&normal, *path == '/' ? "" : "/");
    buf_add(&normal, path, strcspn(path, "?#"));
    return buf_take(&normal);
}

char *proof_sign(const struct signing_key *key, const struct proof_target *target,
                 const char *nonce, int64_t now_s)
{
    CLEANUP(string_free) char *id = secret_random_hex(SECRET_ID_BYTES);
    CLEANUP(string_free) char *url = normal_url(target->url);
    CLEANUP(string_free) char *hash = token_hash(target->token);
    CLEANUP(json_free)
    json_t *payload = json_pack("{ss so so sI ss so}", "jti", id, "htm", json_bytes(target->method),
                                "htu", json_bytes(url), "iat", (json_int_t)now_s, "ath", hash,
                                "nonce", json_bytes(nonce));
    return envelope_seal_with_key(key, ENVELOPE_PROOF, payload);
}

static int check_target(const json_t *payload, const struct proof_target *target, struct error *err)
{
    CLEANUP(string_free) char *named = normal_url(json_peek_text(payload, "htu"));
    CLEANUP(string_free) char *url = normal_url(target->url);
    if (strcmp(json_peek_text(payload, "htm"), target->method) != 0 || strcmp(named, url) != 0)
        return error_set(err, ERR_BAD_PROOF, "its \"htm\" and \"htu\" must be %.20s and %.200s",
                         target->method, url);
    CLEANUP(string_free) char *hash = token_hash(target->token);
    if (target->token.len > 0 && strcmp(json_peek_text(payload, "ath"), hash) != 0)
        return error_set(err, ERR_BAD_PROOF, "its \"ath\" must be the SHA-256 hash of the token");
    return 0;
}

/* DPoP asks for neither claim, but a JWT that has one is held to it. */
static int check_own_lifetime(const json_t *payload, int64_t now_s, struct error *err)
{
    const json_t *end = json_object_get(payload, "exp");
    if ((end && json_number_value(end) <= (double)now_s) ||
        json_number_value(json_object_get(payload, "nbf")) > (double)(now_s + PROOF_SKEW_S))
        return error_set(err, ERR_BAD_PROOF,
                         "its \"exp\" has passed or its \"nbf\" has not; check the clocks");
    return 0;
}

static int read_proof(struct span text, const struct proof_target *target, int64_t now_s,
                      struct proof *out, struct error *err)
{
    if (text.len > PROOF_MAX_BYTES)
        return error_set(err, ERR_BAD_PROOF, "it exceeds %d bytes", PROOF_MAX_BYTES);
    CLEANUP(json_free) json_t *payload = NULL;
    if (envelope_open_with_key(ENVELOPE_PROOF, text, &out->key, &payload, err) < 0 ||
        json_get_text(payload, "jti", REQUIRED, &out->id, err) < 0 ||
        json_get_text(payload, "nonce", OPTIONAL, &out->nonce, err) < 0 ||
        check_target(payload, target, err) < 0 || check_own_lifetime(payload, now_s, err) < 0)
        return -1;
    /* A time in a JWT may have a fraction. */
    double issued_s = json_number_value(json_object_get(payload, "iat"));
    if (issued_s < (double)(now_s - PROOF_SKEW_S) || issued_s > (double)(now_s + PROOF_SKEW_S))
        return error_set(err, ERR_BAD_PROOF,
                         "its \"iat\" must be within %d s of the server's time; check the clocks",
                         PROOF_SKEW_S);
    out->issued_s = (int64_t)issued_s;
    return 0;
}

int proof_verify(struct span text, const struct proof_target *target, int64_t now_s,
                 struct proof *out, struct error *err)
{
    if (read_proof(text, target, now_s, out, err) < 0)
        return error_set(err, ERR_BAD_PROOF, "invalid DPoP proof: %s", err->message);
    return 0;
}

void proof_done(struct proof *proof)
{
    string_free(&proof->id);
    string_free(&proof->nonce);
}
