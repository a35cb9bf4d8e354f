/*
 * Remembers the digests of the tokens that came last, since comparing a token takes a tenth of the
 * time of hashing it. It knows nothing of whether one is live. Safe in any thread.
 */
#pragma once

#include "base/buf.h"

struct digest_cache;

MUST_USE struct digest_cache *digest_cache_new(void);

/* What token_record_digest gave for these very bytes, or NULL. The caller owns it. */
MUST_USE char *digest_cache_find(struct digest_cache *cache, struct span token);

/* Only for a token that the server signed, so that no stranger can push the others out. */
void digest_cache_add(struct digest_cache *cache, struct span token, const char *digest);

void digest_cache_free(struct digest_cache **cache);
