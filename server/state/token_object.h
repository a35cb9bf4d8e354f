/* A token as the API and the audit log show it. */
#pragma once

#include "server/state/token_entry.h"

/*
 * Appends the object of an open entry without its closing brace, so that members can follow. Sets
 * *needs_redaction, unless that is NULL, if redact_json would change the object.
 */
void token_object_begin(struct buf *out, const struct token_entry *entry, int64_t now_s,
                        bool *needs_redaction);
