/*
 * Takes tokens, and text in the known shapes of secrets, out of command lines. Shell syntax always
 * stays, and no secret runs on past an operator, so a hostile line cannot hide its structure by
 * this.
 */
#pragma once

#include "base/json.h"

#define REDACTED "[redacted]"

/* Appends `text`. `previous` is the argument before it, or NULL. It takes linear time. */
void redact_text(struct buf *out, const char *previous, const char *text);

/* What the earlier arguments of a command say of the next. It borrows the last one. */
struct argument_trail {
    bool is_list; /* more may follow; set this alone at the start */
    const char *previous;
    const struct secret_client *client;
    bool after_set;
};

/* redact_text for each argument in turn. */
void redact_argument(struct buf *out, struct argument_trail *trail, const char *text);

/*
 * The same value with every string redacted, and whatever would not parse again once written. A
 * list is read as a command's arguments.
 */
MUST_USE json_t *redact_json(json_t *value);
