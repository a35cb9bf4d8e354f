#include "tokens/envelope.h"

#include <string.h>

#include "base/json_write.h"
#include "tokens/base64.h"

#define HEADER_MAX_BYTES 512

/* HEADER.PAYLOAD.SIGNATURE, still encoded. */
struct parts {
    struct span header;
    struct span payload;
    struct span signature;
    struct span signed_text;
};

/* The header names the key, unless it is to bring it. */
static char *seal(const struct signing_key *key, bool brings_key, const char *type,
                  struct span payload)
{
    CLEANUP(buf_done) struct buf header = {0};
    json_add_open(&header, NULL, '{');
    json_add_text(&header, "alg", "EdDSA");
    json_add_text(&header, "typ", type);
    if (brings_key)
        json_add_value(&header, "jwk", key_to_jwk(&key->public));
    else
        json_add_text(&header, "kid", key->public.id);
    buf_add_char(&header, '}');

    struct buf text = {0};
    base64url_encode_public(&text, buf_span(&header));
    buf_add_char(&text, '.');
    base64url_encode_public(&text, payload);

    uint8_t signature[KEY_SIGNATURE_BYTES];
    key_sign(key, buf_span(&text), signature);
    buf_add_char(&text, '.');
    base64url_encode(&text, signature, sizeof(signature));
    return buf_take(&text);
}

static char *seal_value(const struct signing_key *key, bool brings_key, const char *type,
                        const json_t *payload)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, payload);
    return seal(key, brings_key, type, buf_span(&text));
}

char *envelope_seal_text(const struct signing_key *key, const char *type, struct span payload)
{
    return seal(key, false, type, payload);
}

char *envelope_seal(const struct signing_key *key, const char *type, const json_t *payload)
{
    return seal_value(key, false, type, payload);
}

char *envelope_seal_with_key(const struct signing_key *key, const char *type, const json_t *payload)
{
    return seal_value(key, true, type, payload);
}

static int split(struct span text, struct parts *out, struct error *err)
{
    size_t dots = 0;
    for (size_t i = 0; i < text.len; i++)
        dots += text.data[i] == '.';
    out->signature = text;
    if (dots != 2 || !span_next(&out->signature, '.', &out->header) ||
        !span_next(&out->signature, '.', &out->payload))
        return error_set(err, ERR_MALFORMED, "it is not three parts joined by dots");
    if (out->header.len > HEADER_MAX_BYTES)
        return error_set(err, ERR_MALFORMED, "its header exceeds %d bytes", HEADER_MAX_BYTES);
    out->signed_text = (struct span){text.data, out->header.len + 1 + out->payload.len};
    return 0;
}

static int decode_object(struct span part, const char *name, json_t **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *value = NULL;
    if (!base64url_decode(&text, part) || json_parse(buf_span(&text), &value, err) < 0 ||
        !json_is_object(value))
        return error_set(err, ERR_MALFORMED, "its %s is not a JSON object in base64url", name);
    *out = TAKE(value);
    return 0;
}

static int check_header(const json_t *header, const char *type, struct error *err)
{
    const char *algorithm = json_peek_text(header, "alg");
    if (strcmp(algorithm, "EdDSA") != 0 && strcmp(algorithm, "Ed25519") != 0)
        return error_set(err, ERR_BAD_SIGNATURE,
                         "it has no Ed25519 signature (its \"alg\" is \"%.20s\")", algorithm);
    if (strcmp(json_peek_text(header, "typ"), type) != 0)
        return error_set(err, ERR_MALFORMED, "its \"typ\" is \"%.40s\", not \"%s\"",
                         json_peek_text(header, "typ"), type);
    return 0;
}

/* Refusing all else covers `crit`, and every member that would bring a key of its own. */
static int require_key_id_alone(const json_t *header, struct error *err)
{
    if (!json_peek_text(header, "kid")[0] || json_object_size(header) != 3)
        return error_set(err, ERR_MALFORMED,
                         "its header must hold \"alg\", \"typ\" and \"kid\", and nothing else");
    return 0;
}

static int read_header(const char *type, struct span text, struct parts *parts, json_t **header,
                       struct error *err)
{
    if (split(text, parts, err) < 0 || decode_object(parts->header, "header", header, err) < 0)
        return -1;
    return check_header(*header, type, err);
}

static int open_parts(const struct public_key *key, const struct parts *parts, json_t **payload,
                      struct error *err)
{
    CLEANUP(buf_done) struct buf signature = {0};
    if (!base64url_decode(&signature, parts->signature) || signature.len != KEY_SIGNATURE_BYTES ||
        !key_verify(key, parts->signed_text, (const uint8_t *)signature.data))
        return error_set(err, ERR_BAD_SIGNATURE,
                         "its signature does not match, so it was altered or cut short");
    return decode_object(parts->payload, "payload", payload, err);
}

int envelope_open(const struct keyring *keys, const char *type, struct span text, json_t **payload,
                  struct error *err)
{
    struct parts parts;
    CLEANUP(json_free) json_t *header = NULL;
    if (read_header(type, text, &parts, &header, err) < 0 || require_key_id_alone(header, err) < 0)
        return -1;

    const struct public_key *key = keyring_find(keys, json_peek_text(header, "kid"));
    if (!key)
        return error_set(
            err, ERR_UNKNOWN_KEY,
            "it was signed with an unknown key: a revoked one, or one of another installation");
    return open_parts(key, &parts, payload, err);
}

int envelope_open_with_key(const char *type, struct span text, struct public_key *key,
                           json_t **payload, struct error *err)
{
    struct parts parts;
    CLEANUP(json_free) json_t *header = NULL;
    if (read_header(type, text, &parts, &header, err) < 0)
        return -1;
    const json_t *jwk = json_object_get(header, "jwk");
    if (json_object_get(header, "crit") || json_object_get(jwk, "d"))
        return error_set(err, ERR_MALFORMED, "its header has \"crit\" or a private key");
    if (key_from_jwk(jwk, key, err) < 0)
        return error_set(err, ERR_MALFORMED, "its \"jwk\": %s", err->message);
    return open_parts(key, &parts, payload, err);
}

int envelope_key_id(const char *type, struct span text, char **out, struct error *err)
{
    struct parts parts;
    CLEANUP(json_free) json_t *header = NULL;
    if (read_header(type, text, &parts, &header, err) < 0)
        return -1;
    return json_get_text(header, "kid", REQUIRED, out, err);
}

int envelope_peek(const char *type, struct span text, json_t **payload, struct error *err)
{
    struct parts parts;
    CLEANUP(json_free) json_t *header = NULL;
    if (read_header(type, text, &parts, &header, err) < 0 || require_key_id_alone(header, err) < 0)
        return -1;
    return decode_object(parts.payload, "payload", payload, err);
}
