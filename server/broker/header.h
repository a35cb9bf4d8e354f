/* The names of headers, compared as an upstream might: many servers read "_" as "-". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool header_equals(const char *name, const char *other);
bool header_is_among(const char *name, const char *const names[], size_t count);

/* Whether a header is about one connection or its framing, and so is never passed on. */
bool header_is_local(const char *name);

/* Whether a request's header may be passed on with this value. `credential` is the client's. */
bool header_value_passes(const char *value, const char *credential);
