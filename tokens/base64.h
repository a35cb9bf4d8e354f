/* Base64. Each byte string has exactly one spelling. */
#pragma once

#include "base/buf.h"

/* The URL alphabet without padding, as JOSE uses it. */
void base64url_encode(struct buf *out, const void *data, size_t len);

/* The same, many times quicker, but its timing could tell of the bytes: never for a secret. */
void base64url_encode_public(struct buf *out, struct span bytes);

/* Appends the bytes. False, with *out as it was, for padding, stray bytes or stray final bits. */
MUST_USE bool base64url_decode(struct buf *out, struct span text);

/* The standard alphabet with padding, as HTTP's Basic authentication uses it. */
MUST_USE char *base64_encode(struct span bytes);
MUST_USE bool base64_decode(struct buf *out, struct span text);
