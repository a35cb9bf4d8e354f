/* The table of routes, and their handlers. docs/openapi.json describes each. */
#pragma once

#include "server/api/call.h"

/* NULL if there is none. The caller owns *id, which is what a "*" in the path stood for. */
const struct route *route_find(const char *method, const char *path, char **id);

/* A new call, whose route is NULL if there is none. */
MUST_USE struct call *route_call(struct server *server, struct exchange *exchange);

/* Routes are numbered from 0. NULL past the last. */
const struct route *route_at(size_t number);
size_t route_number(const struct route *route);

/* Appends the methods that the path has, as for an Allow header. */
void route_methods(const char *path, struct buf *out);

/* about.c */
int about_health(struct call *call, struct error *err);
int about_keys(struct call *call, struct error *err);
int about_bearer(struct call *call, struct error *err);
int about_grant(struct call *call, struct error *err);
int about_server(struct call *call, struct lookup lookup, struct error *err);
int about_stop(struct call *call, struct error *err);

/* openapi.c */
struct span openapi_text(void);
int openapi_serve(struct call *call, struct error *err);

/* mint.c */
int mint_prepare(struct call *call, struct error *err);
int mint_write(struct call *call, struct error *err);

/* token_list.c */
int tokens_list(struct call *call, struct lookup lookup, struct error *err);
int tokens_show(struct call *call, struct lookup lookup, struct error *err);

/* tokens.c */
int tokens_renew(struct call *call, struct error *err);
int tokens_grant(struct call *call, struct error *err);

/* revoke.c */
int revoke_by_id(struct call *call, struct error *err);
int revoke_list_commits(struct call *call, struct lookup lookup, struct error *err);
int revoke_prepare(struct call *call, struct error *err);
int revoke_by_choice(struct call *call, struct error *err);

/* blocks.c */
int blocks_list(struct call *call, struct error *err);
int blocks_lift(struct call *call, struct error *err);

/* authzen.c */
extern const struct dialect authzen_dialect;
int authzen_metadata(struct call *call, struct error *err);
int authzen_evaluate(struct call *call, struct error *err);
int authzen_evaluate_all(struct call *call, struct error *err);

/* keys.c */
int keys_list(struct call *call, struct lookup lookup, struct error *err);
int keys_rotate(struct call *call, struct error *err);
int keys_revoke(struct call *call, struct error *err);

/* oauth.c */
#define OAUTH_GRANT_TYPE "urn:ietf:params:oauth:grant-type:token-exchange"
extern const struct dialect oauth_introspect_dialect;
extern const struct dialect oauth_revoke_dialect;
int oauth_metadata(struct call *call, struct error *err);
int oauth_nonce(struct call *call, struct error *err);
int oauth_introspect(struct call *call, struct error *err);
int oauth_revoke(struct call *call, struct error *err);

/* oauth_exchange.c */
extern const struct dialect oauth_exchange_dialect;
int oauth_exchange(struct call *call, struct error *err);

/* forward_auth.c */
extern const struct dialect forward_auth_dialect;
int forward_auth_decide(struct call *call, struct error *err);

/* learning.c */
int learning_prepare(struct call *call, struct error *err);
int learning_suggest(struct call *call, struct error *err);
int learning_replay(struct call *call, struct error *err);

/* backup.c */
int backup_make(struct call *call, struct error *err);

/* check.c */
int check_decide(struct call *call, struct error *err);

/* policy.c */
int admin_get_policy(struct call *call, struct lookup lookup, struct error *err);
/* policy_from_edit of the live policy. It takes the state's read lock. */
int admin_read_edit(struct server *server, const json_t *document, struct policy **out,
                    struct error *err);
int admin_read_policy(struct call *call, struct error *err);
int admin_put_policy(struct call *call, struct error *err);
int admin_list_policies(struct call *call, struct lookup lookup, struct error *err);
int admin_get_old_policy(struct call *call, struct lookup lookup, struct error *err);
int admin_get_managed_policy(struct call *call, struct error *err);

/* policy_trial.c */
int trial_decide(struct call *call, struct error *err);
int trial_validate(struct call *call, struct error *err);

/* console.c */
int console_link(struct call *call, struct error *err);
int console_check_code(struct call *call, struct error *err);
int console_sign_in(struct call *call, struct error *err);
int console_sign_out(struct call *call, struct error *err);

/* audit.c */
int audit_list(struct call *call, struct lookup lookup, struct error *err);
int audit_checkpoint(struct call *call, struct error *err);
int audit_follow(struct call *call, struct lookup lookup, struct error *err);

/* scrape.c */
int scrape_metrics(struct call *call, struct error *err);

/* admit.c */
int admit_prepare(struct call *call, struct error *err);
int admit_write(struct call *call, struct error *err);

/* runs.c */
int runs_list(struct call *call, struct lookup lookup, struct error *err);
int runs_kill(struct call *call, struct error *err);

/* lease.c */
int lease_renew(struct call *call, struct error *err);
int lease_explain_end(struct call *call, struct lookup lookup, struct error *err);
int lease_confine(struct call *call, struct error *err);
int lease_set_ports(struct call *call, struct error *err);
int lease_finish(struct call *call, struct error *err);

/* approval_ask.c */
int approvals_ask(struct call *call, struct error *err);
int approvals_ask_write(struct call *call, struct error *err);

/* approval_answer.c */
int approvals_await(struct call *call, struct error *err);
int approvals_list(struct call *call, struct lookup lookup, struct error *err);
int approvals_show(struct call *call, struct lookup lookup, struct error *err);
int approvals_show_lapsed(struct call *call, struct error *err);
int approvals_approve(struct call *call, struct error *err);
int approvals_deny(struct call *call, struct error *err);
int approvals_withdraw(struct call *call, struct error *err);

/* secrets.c */
int secrets_list(struct call *call, struct error *err);
int secrets_put(struct call *call, struct error *err);
int secrets_remove(struct call *call, struct error *err);

/* relay.c */
#define RELAY_MAX_BYTES ((size_t)32 << 20)
int relay_judge(struct call *call, struct error *err);
int relay_begin(struct call *call, struct error *err);

/* receipts.c */
int receipts_publish(struct call *call, struct error *err);
int receipts_lookup(struct call *call, struct lookup lookup, struct error *err);
int receipts_replace(struct call *call, struct error *err);
