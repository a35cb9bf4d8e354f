/* Reading binary messages. Each call consumes from *rest, and is false if too little is left. */
#pragma once

#include "base/buf.h"

MUST_USE bool bytes_take(struct span *rest, size_t len, struct span *out);

/* A big-endian number of `width` bytes. */
MUST_USE bool bytes_take_number(struct span *rest, size_t width, size_t *out);

/* Such a number, and then that many bytes. */
MUST_USE bool bytes_take_counted(struct span *rest, size_t width, struct span *out);
