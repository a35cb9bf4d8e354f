/* Base64url without padding, as JOSE uses it. Each byte string has exactly one spelling. */
#pragma once

#include "base/buf.h"

void base64url_encode(struct buf *out, const void *data, size_t len);

/* Appends the bytes. False, with *out as it was, for padding, stray bytes or stray final bits. */
MUST_USE bool base64url_decode(struct buf *out, struct span text);
