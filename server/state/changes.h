/* Changes that both requests and the server itself make, each with its audit record. */
#pragma once

#include "server/audit/audit.h"
#include "server/state/run.h"
#include "server/state/token_entry.h"

struct issued_token {
    char *text;
    struct buf object; /* as token_object_begin leaves it */
};

void issued_token_done(struct issued_token *issued);

/* Signs and stores a new token. *out must be zero, and is the caller's even on failure. */
MUST_USE int change_add_token(struct store *store, const struct author *author,
                              const struct signing_key *key, const struct token_record *record,
                              const struct token_entry *parent, struct issued_token *out,
                              struct error *err);

/* One write, whatever the size of the subtree. `reason` may be NULL. */
MUST_USE int change_revoke(struct store *store, const struct author *author,
                           const struct token_entry *entry, const char *reason, struct error *err);

/* Does nothing to a run that is no longer open. */
MUST_USE int change_kill_run(struct store *store, const struct author *author,
                             const struct run *run, struct error *err);

/* Closes a run that will never finish. Its token, unless NULL, is revoked if it was for that run.
 */
MUST_USE int change_lose_run(struct store *store, const struct author *author,
                             const struct run *run, const struct token_entry *token,
                             struct error *err);

/* What a token's row says of its revocation. The caller owns it. */
MUST_USE char *change_explain_revocation(const struct author *author, const char *reason);

/* Stores an item, or removes it if `record` is NULL. The caller writes the audit record. */
MUST_USE int change_item(struct store *store, const char *kind, const char *name,
                         const json_t *record, struct error *err);

/* `note` says what changed, for the history. It may be NULL. */
MUST_USE int change_policy(struct store *store, const struct author *author,
                           const struct policy *policy, int64_t version, const char *note,
                           struct error *err);
