/* The ids that git gives its objects. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

#define GIT_SHA1_BYTES ((size_t)20)
#define GIT_SHA256_BYTES ((size_t)32)

/* Writes `id_bytes`, which is one of those two, to `out`. `type` is "blob" or "commit". */
void git_id_compute(const char *type, struct span content, size_t id_bytes, uint8_t *out);
