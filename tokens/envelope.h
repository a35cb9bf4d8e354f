/* A JSON object signed as a compact JWS. Its `typ` keeps one kind from passing as another. */
#pragma once

#include "tokens/key.h"

#define ENVELOPE_TOKEN "at+jwt"
#define ENVELOPE_PROOF "dpop+jwt"
#define ENVELOPE_RECEIPT "writ-receipt+jwt"

/* The caller owns the text. */
MUST_USE char *envelope_seal(const struct signing_key *key, const char *type,
                             const json_t *payload);

/* The same for an object that is written already. */
MUST_USE char *envelope_seal_text(const struct signing_key *key, const char *type,
                                  struct span payload);

/*
 * Verifies untrusted `text`, whose size the caller has bounded, and only then parses the payload.
 * The caller owns *payload. Fails with ERR_MALFORMED (another `typ` too), ERR_BAD_SIGNATURE for
 * what is altered or unsigned, or ERR_UNKNOWN_KEY.
 */
MUST_USE int envelope_open(const struct keyring *keys, const char *type, struct span text,
                           json_t **payload, struct error *err);

/* The same two for an envelope that brings its own key, and so proves only that it is held. */
MUST_USE char *envelope_seal_with_key(const struct signing_key *key, const char *type,
                                      const json_t *payload);
MUST_USE int envelope_open_with_key(const char *type, struct span text, struct public_key *key,
                                    json_t **payload, struct error *err);

/* The id of the key that it names, with no check of the signature. The caller owns *out. */
MUST_USE int envelope_key_id(const char *type, struct span text, char **out, struct error *err);

/* The payload with no check of the signature: for display, never for a decision. */
MUST_USE int envelope_peek(const char *type, struct span text, json_t **payload, struct error *err);
