/* Where a secret may be sent: below one URL, in one header. No I/O. */
#pragma once

#include "base/json.h"

struct binding {
    char *url; /* with no final slash */
    char *header;
    char *scheme; /* what precedes the key in the header, as "Bearer"; may be empty */
    bool git;     /* it carries git's own requests and no others */
};

/* Reads "url", "header", "scheme" and "git" from an untrusted object, or takes `name`'s defaults.
 */
MUST_USE int binding_read(const char *name, const json_t *object, struct binding *out,
                          struct error *err);

/* Where else than in Authorization a client may send the key of a secret that is not stored. */
const char *binding_likely_header(const char *name);

MUST_USE json_t *binding_to_json(const struct binding *binding);

/* The URL for a client's `path` and `query`, as they were sent. The path must have been judged. */
MUST_USE int binding_target(const struct binding *binding, const char *path, const char *query,
                            char **out, struct error *err);

void binding_done(struct binding *binding);
