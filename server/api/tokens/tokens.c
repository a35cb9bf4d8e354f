#include "server/api/tokens/tokens.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/json_write.h"
#include "policy/mint/mint.h"
#include "policy/mint/mint_warnings.h"
#include "server/api/access.h"
#include "server/api/routes.h"
#include "server/learning/journal.h"
#include "server/state/token_object.h"

#define TTL_DEFAULT_S 3600
#define TTL_MAX_S ((int64_t)366 * 24 * 3600)

int tokens_look_up(struct lookup lookup, const char *id, struct token_entry **out,
                   struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (token_entry_fetch_shallow(lookup.store, id, &entry, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    const char *scope = lookup.scope;
    if (!entry || (scope && !token_entry_within(entry, scope)))
        return error_set(err, ERR_NOT_FOUND, "there is no token %.100s%s; see `writ token list`",
                         id, scope ? " among this token and its descendants" : "");
    *out = TAKE(entry);
    return 0;
}

int tokens_fetch_visible(const struct call *call, const char *id, struct token_entry **out,
                         struct error *err)
{
    return tokens_look_up((struct lookup){call->server->store, call_scope(call)}, id, out, err);
}

int tokens_read_expiry(const struct call *call, const struct token_entry *parent,
                       int64_t *expires_s, struct error *err)
{
    int64_t ttl_s = TTL_DEFAULT_S;
    if (json_get_integer(call->body, "ttl_seconds", OPTIONAL, 1, TTL_MAX_S, &ttl_s, err) < 0)
        return -1;
    int64_t limit_s = token_entry_expiry(parent);
    *expires_s = call->now_s + ttl_s < limit_s ? call->now_s + ttl_s : limit_s;
    return 0;
}

void tokens_end_reply(struct call *call, const char *token, const struct strings *warnings)
{
    if (token)
        json_add_text(&call->reply_text, "token", token);
    if (warnings && warnings->count > 0)
        json_add_strings(&call->reply_text, "warnings", warnings);
    buf_add_char(&call->reply_text, '}');
}

static int refuse_spent(const struct claims *claims, const char *what, int64_t limit,
                        struct error *err)
{
    return error_set(err, ERR_OVER_BUDGET,
                     "token %s (%s) has spent its budget of --max-%s %" PRId64
                     ", which counts its whole subtree; ask for a new token",
                     claims->id, claims->actor, what, limit);
}

int tokens_spend(struct store *store, const struct token_entry *entry, enum budget budget,
                 struct error *err)
{
    for (; entry; entry = entry->parent) {
        const struct claims *claims = &entry->record->claims;
        const struct {
            const char *what;
            int64_t limit;
            int (*count)(struct store *store, const char *id, int64_t *total, struct error *err);
        } budgets[] = {
            [BUDGET_RUNS] = {"runs", claims->max_runs, store_count_run},
            [BUDGET_CHILDREN] = {"children", claims->max_children, store_count_child},
            [BUDGET_REQUESTS] = {"requests", claims->max_requests, store_count_request},
        };
        int64_t limit = budgets[budget].limit;
        int64_t total = 0;
        int64_t *wanted = limit == CLAIMS_UNLIMITED ? NULL : &total;
        /* Every server waits to hear of a count, which would slow each request for nothing. */
        if (!wanted && budget == BUDGET_REQUESTS)
            continue;
        if (budgets[budget].count(store, claims->id, wanted, err) < 0)
            return -1;
        if (wanted && total > limit)
            return refuse_spent(claims, budgets[budget].what, limit, err);
    }
    return 0;
}

int tokens_require_requests(const struct token_entry *entry, struct error *err)
{
    for (; entry; entry = entry->parent) {
        const struct claims *claims = &entry->record->claims;
        if (claims->max_requests != CLAIMS_UNLIMITED &&
            entry->row.requests_used >= claims->max_requests)
            return refuse_spent(claims, "requests", claims->max_requests, err);
    }
    return 0;
}

/* Renewing and granting */

static int require_above(const struct call *call, const struct token_entry *entry,
                         struct error *err)
{
    const char *scope = call_scope(call);
    if (scope && !token_entry_within(entry, scope))
        return error_set(
            err, ERR_DENIED,
            "only an ancestor of token %s, or a token with admin:tokens, renews or widens it",
            entry->row.id);
    if (entry->record->admin)
        return error_set(err, ERR_DENIED, "only the server itself renews " HOME_ADMIN_TOKEN);
    if (entry->record->console)
        return error_set(err, ERR_DENIED,
                         "a console session is neither renewed nor widened; use `writ console`");
    if (token_entry_within(call->bearer, entry->row.id))
        return error_set(err, ERR_DENIED,
                         "a token cannot renew or widen itself or its ancestors; ask the one that "
                         "minted it, or an admin");
    if (token_entry_require_live(entry, call->now_s, err) < 0)
        return error_set(err, ERR_CONFLICT, "a dead token stays dead: %s", err->message);
    return access_keep_bound(call, entry->record->claims.key_id, err);
}

int tokens_require_grantor(const struct call *call, const struct token_entry *entry,
                           const char *right, struct error *err)
{
    CLEANUP(rights_done) struct rights wanted = {0};
    if (require_above(call, entry, err) < 0 || rights_add(&wanted, EFFECT_ALLOW, right, err) < 0)
        return -1;
    /* Or a stolen session and any agent's token would make an admin that outlasts the session. */
    if (call->bearer->record->console && wanted.items[0].action == ACTION_ADMIN)
        return error_set(err, ERR_DENIED,
                         "a console session grants no admin right; use `writ approvals approve`");
    return 0;
}

static int fetch_amendable(const struct call *call, struct token_entry **out, struct error *err)
{
    /* The reply is a copy of the token, which would outlast the session and might have more. */
    if (call->bearer->record->console)
        return error_set(err, ERR_DENIED,
                         "a console session renews no token, and widens one only as it has asked; "
                         "use `writ token`");
    return tokens_fetch_visible(call, call->id, out, err) < 0 ? -1 : require_above(call, *out, err);
}

int tokens_amend(const struct call *call, struct token_entry *entry, const char *event,
                 json_t *detail, char **token, struct error *err)
{
    struct store *store = call->server->store;
    struct author author = call_author(call);
    CLEANUP(token_row_done) struct token_row row = {0};
    if (audit_write(store, &author, event, entry->row.id, detail, err) < 0 ||
        token_record_seal(entry->record, &call->server->identity.key, token, &row, err) < 0 ||
        store_amend_token(store, &row, err) < 0)
        return -1;
    entry->row.expires_s = row.expires_s;
    return 0;
}

/* Takes the reference to `detail`. */
static int amend_and_reply(struct call *call, struct token_entry *entry, const char *event,
                           json_t *detail, const struct strings *warnings, struct error *err)
{
    CLEANUP(secret_free) char *token = NULL;
    if (tokens_amend(call, entry, event, detail, &token, err) < 0)
        return -1;
    token_object_begin(&call->reply_text, entry, call->now_s, NULL);
    tokens_end_reply(call, token, warnings);
    return 0;
}

int tokens_renew(struct call *call, struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (fetch_amendable(call, &entry, err) < 0)
        return -1;
    struct claims *claims = &entry->record->claims;
    if (tokens_read_expiry(call, entry->parent, &claims->expires_s, err) < 0)
        return -1;
    json_t *detail = json_object();
    json_put(detail, "expires_at", json_integer(claims->expires_s));
    return amend_and_reply(call, entry, "token.renew", detail, NULL, err);
}

void tokens_warn(const struct call *call, const struct token_entry *entry,
                 const struct mint_options *named, struct strings *out)
{
    struct chain chain;
    token_entry_chain(entry, &chain);
    mint_warnings_add(&chain, call->server->state.policy, named, out);
}

static int widen(const struct call *call, struct token_entry *entry, const struct strings *allow,
                 struct error *err)
{
    if (token_entry_open(entry, err) < 0)
        return -1;
    struct claims *claims = &entry->record->claims;
    struct chain above;
    token_entry_chain(entry->parent, &above);
    struct mint_bounds bounds = {call->server->state.policy, &above, claims->actor, claims->home,
                                 claims->repo};
    struct rights wider = {0};
    int result = mint_extend(&bounds, &claims->rights, allow, &wider, err);
    if (result == 0 || err->code == ERR_DENIED)
        journal_note_named(call->server->journal, entry->parent, &bounds,
                           &(struct mint_options){.allow = *allow}, result == 0);
    if (result < 0)
        return -1;
    rights_done(&claims->rights);
    claims->rights = wider;
    return 0;
}

int tokens_grant(struct call *call, struct error *err)
{
    CLEANUP(strings_done) struct strings allow = {0};
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (json_get_strings(call->body, "allow", REQUIRED, &allow, err) < 0 ||
        fetch_amendable(call, &entry, err) < 0)
        return -1;
    if (allow.count == 0)
        return error_set(err, ERR_USAGE, "\"allow\" must name a right, such as net:example.com");
    if (widen(call, entry, &allow, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings warnings = {0};
    tokens_warn(call, entry, &(struct mint_options){.allow = allow}, &warnings);
    return amend_and_reply(call, entry, "token.grant", json_incref(call->body), &warnings, err);
}

int tokens_grant_asked(const struct call *call, const char *id, const char *right,
                       const char *approval, struct error *err)
{
    CLEANUP(strings_done) struct strings allow = {0};
    strings_add(&allow, right);
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (token_entry_fetch(call->server->store, id, &entry, err) < 0 ||
        tokens_require_grantor(call, entry, right, err) < 0 || widen(call, entry, &allow, err) < 0)
        return -1;
    CLEANUP(secret_free) char *token = NULL;
    json_t *detail =
        json_pack("{s:o, s:s}", "allow", json_from_strings(&allow), "approval", approval);
    return tokens_amend(call, entry, "token.grant", detail, &token, err);
}
