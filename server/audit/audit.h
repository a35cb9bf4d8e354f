/* The audit log. A record is written in the same transaction as the change that it tells of. */
#pragma once

#include "base/json.h"
#include "server/store/audit.h"

/* Who makes a change, and when. */
struct author {
    const char *actor;
    const char *token; /* NULL for the server itself */
    int64_t now_s;
};

struct author author_system(void);

/* Takes the reference to `detail`, an object or NULL, and redacts and abridges it. */
MUST_USE int audit_write(struct store *store, const struct author *author, const char *event,
                         const char *subject, json_t *detail, struct error *err);

/* The same for a "token." event whose detail is written already. */
MUST_USE int audit_write_text(struct store *store, const struct author *author, const char *event,
                              const char *token_id, const struct buf *detail, bool needs_redaction,
                              struct error *err);

/* The same for a `detail` of the server's own, which is borrowed and written as it is. */
MUST_USE int audit_append(struct store *store, const struct author *author, const char *event,
                          const char *subject, const json_t *detail, struct error *err);

/* How many bytes `detail` would take in a record. */
size_t audit_size(json_t *detail);

/* Appends the record of the API, as an item of a list (base/json_write.h). */
void audit_add_record(struct buf *out, const struct audit_row *row);
