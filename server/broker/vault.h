/*
 * Secrets at rest. Each is an item that holds its binding, and its key encrypted by a file that is
 * not in the database. A key opens only under the name and binding that it was sealed with.
 */
#pragma once

#include "server/broker/binding.h"

#define ITEM_SECRET "secret"

/* Makes the file if this is the first secret. The caller owns *item. */
MUST_USE int vault_seal(const char *home, const char *name, const struct binding *binding,
                        const char *key, json_t **item, struct error *err);

/* *binding needs binding_done even after a failure. The caller passes *key to secret_free. */
MUST_USE int vault_open(const char *home, const char *name, const json_t *item,
                        struct binding *binding, char **key, struct error *err);
