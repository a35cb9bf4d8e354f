/* What the handlers of tokens share. For the writer's thread. */
#pragma once

#include "policy/mint/mint.h"
#include "server/api/call.h"

/* As token_entry_fetch_shallow. A token outside the bearer's scope is ERR_NOT_FOUND, like a missing
 * one.
 */
MUST_USE int tokens_fetch_visible(const struct call *call, const char *id, struct token_entry **out,
                                  struct error *err);

/* The same on the reader's thread. */
MUST_USE int tokens_look_up(struct lookup lookup, const char *id, struct token_entry **out,
                            struct error *err);

/* Reads "ttl_seconds", and cuts the expiry to that of `parent`, which may be NULL. */
MUST_USE int tokens_read_expiry(const struct call *call, const struct token_entry *parent,
                                int64_t *expires_s, struct error *err);

/* Ends a reply that token_object_begin began. Either may be NULL. */
void tokens_end_reply(struct call *call, const char *token, const struct strings *warnings);

/* Signs and stores the changed record. Takes the reference to `detail`. The caller owns *token. */
MUST_USE int tokens_amend(const struct call *call, struct token_entry *entry, const char *event,
                          json_t *detail, char **token, struct error *err);

/* Whether the bearer may grant the open entry a right that it has asked for. For any thread. */
MUST_USE int tokens_require_grantor(const struct call *call, const struct token_entry *entry,
                                    const char *right, struct error *err);

/* Grants the token `id` the right that it asked for in `approval`. Makes no reply. */
MUST_USE int tokens_grant_asked(const struct call *call, const char *id, const char *right,
                                const char *approval, struct error *err);

/* Counts a use against `entry` and each ancestor. ERR_OVER_BUDGET if one has none left. */
enum budget { BUDGET_RUNS, BUDGET_CHILDREN, BUDGET_REQUESTS };
MUST_USE int tokens_spend(struct store *store, const struct token_entry *entry, enum budget budget,
                          struct error *err);

/* Adds a warning for each of the rights that the token was just given that needs one. */
void tokens_warn(const struct call *call, const struct token_entry *entry,
                 const struct mint_options *named, struct strings *out);

/* Fails as tokens_spend would for one more request, and counts nothing. */
MUST_USE int tokens_require_requests(const struct token_entry *entry, struct error *err);
