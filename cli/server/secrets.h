/* Taking a key from the user, and giving it to the broker. */
#pragma once

#include "cli/kit/session.h"

/* From standard input, where a terminal does not show it. Free *out with secret_free. */
MUST_USE int secrets_read_key(const char *name, char **out, struct error *err);

/* `binding` has any of "url", "header" and "scheme". `out` may be NULL. */
MUST_USE int secrets_store(struct session *session, const char *name, const char *key,
                           json_t *binding, json_t **out, struct error *err);
