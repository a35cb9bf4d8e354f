#include "server/api/routes.h"

#include "server/api/relay_request.h"
#include "server/api/runs/relay_git.h"

#include <string.h>

#define AUDIT_FILTERS "actor", "subtree", "kind", "since", "until", "search"

/* clang-format off */
static const struct route routes[] = {
    {"POST", "/v1/check", ACCESS_TOKEN, .read = check_decide,
     .fields = LIST("action", "resource", "explain", "directory", "sandboxed",
                    "repo", "project", "root", "worktree", "personal", "obeyed")},

    {"GET", "/healthz", ACCESS_PUBLIC, .read = about_health},
    {"GET", "/metrics", ACCESS_PUBLIC, .read = scrape_metrics},
    {"GET", "/openapi.json", ACCESS_PUBLIC, .read = openapi_serve},
    {"GET", "/.well-known/jwks.json", ACCESS_PUBLIC, .read = about_keys},
    {"GET", "/v1/whoami", ACCESS_TOKEN, .read = about_bearer},
    {"GET", "/v1/grant", ACCESS_TOKEN, .read = about_grant, .parameters = LIST("repo", "project")},
    {"GET", "/v1/server", ACCESS_TOKEN, .lookup = about_server},
    {"POST", "/v1/server/backup", ACCESS_ADMIN_TOKEN, .background_job = backup_make},
    {"POST", "/v1/server/stop", ACCESS_ADMIN_TOKEN, .read = about_stop, .urgent = true},

    {"POST", "/v1/tokens", ACCESS_TOKEN, .read = mint_prepare, .write = mint_write,
     .refusal = "token.refused",
     .fields = LIST("actor", "preset", "allow", "only", "ask", "deny", "repo", "home", "worktree",
                    "branch", "own", "replace", "unlisted", "ttl_seconds", "max_runs",
                    "max_children", "max_requests", "delegate_only", "single_run", "dry_run", "memory", "pids",
                    "cpu", "dpop_jkt", "project")},
    {"GET", "/v1/tokens", ACCESS_TOKEN, .lookup = tokens_list,
     .parameters = LIST("actor", "state", "limit", "after")},
    {"POST", "/v1/tokens/revoke", ACCESS_TOKEN, .read = revoke_prepare, .write = revoke_by_choice,
     .alone = true, .urgent = true,
     .fields = LIST("actor", "team", "repo", "all", "reason", "block", "dry_run")},
    {"GET", "/v1/tokens/*", ACCESS_TOKEN, .lookup = tokens_show},
    {"GET", "/v1/tokens/*/commits", ACCESS_TOKEN, .lookup = revoke_list_commits},
    {"POST", "/v1/tokens/*/revoke", ACCESS_TOKEN, .write = revoke_by_id, .alone = true,
     .fields = LIST("reason", "block"), .urgent = true},
    {"POST", "/v1/tokens/*/renew", ACCESS_TOKEN, .write = tokens_renew, .alone = true,
     .fields = LIST("ttl_seconds")},
    {"POST", "/v1/tokens/*/grant", ACCESS_TOKEN, .write = tokens_grant, .alone = true,
     .fields = LIST("allow")},

    {"GET", "/v1/keys", ACCESS_ADMIN, .right = "keys", .lookup = keys_list},
    {"POST", "/v1/keys/rotate", ACCESS_ADMIN, .right = "keys", .write = keys_rotate, .alone = true},
    {"POST", "/v1/keys/*/revoke", ACCESS_ADMIN, .right = "keys", .write = keys_revoke,
     .alone = true, .fields = LIST("reason"), .urgent = true},

    {"GET", "/v1/blocks", ACCESS_ADMIN, .right = "tokens", .read = blocks_list},
    {"DELETE", "/v1/blocks/*", ACCESS_ADMIN, .right = "tokens", .write = blocks_lift,
     .alone = true},

    {"GET", "/v1/policy", ACCESS_ADMIN, .right = "policy", .lookup = admin_get_policy,
     .urgent = true},
    {"PUT", "/v1/policy", ACCESS_ADMIN, .right = "policy", .digest = admin_read_policy,
     .write = admin_put_policy, .alone = true, .urgent = true,
     .fields = LIST("sets", "rules", "version", "note"), .max_body_bytes = POLICY_MAX_BYTES},
    {"POST", "/v1/policy/suggest", ACCESS_ADMIN, .right = "policy", .read = learning_prepare,
     .background_job = learning_suggest, .fields = LIST("actor", "since", "used_only")},
    {"POST", "/v1/policy/replay", ACCESS_ADMIN, .right = "policy", .read = learning_prepare,
     .background_job = learning_replay, .fields = LIST("sets", "rules", "version", "since"),
     .max_body_bytes = POLICY_MAX_BYTES},
    {"GET", "/v1/policy/versions", ACCESS_ADMIN, .right = "policy", .lookup = admin_list_policies,
     .parameters = LIST("limit", "after")},
    {"GET", "/v1/policy/versions/*", ACCESS_ADMIN, .right = "policy",
     .lookup = admin_get_old_policy, .urgent = true},
    {"GET", "/v1/policy/managed", ACCESS_ADMIN, .right = "policy",
     .read = admin_get_managed_policy},
    {"POST", "/v1/policy/validate", ACCESS_ADMIN, .right = "policy",
     .background_job = trial_validate, .fields = LIST("text"), .max_body_bytes = POLICY_MAX_BYTES},
    {"POST", "/v1/policy/test", ACCESS_ADMIN, .right = "check", .read = trial_decide,
     .fields = LIST("token", "actor", "action", "resource", "explain", "directory", "sandboxed",
                    "repo", "project", "root", "worktree", "personal", "obeyed")},

    {"GET", "/v1/audit", ACCESS_ADMIN, .right = "audit", .lookup = audit_list,
     .parameters = LIST(AUDIT_FILTERS, "order", "limit", "after")},
    {"POST", "/v1/audit/checkpoint", ACCESS_ADMIN, .right = "audit", .write = audit_checkpoint},
    {"GET", "/v1/events", ACCESS_ADMIN, .right = "audit", .lookup = audit_follow,
     .parameters = LIST(AUDIT_FILTERS, "after")},

    {"POST", "/v1/runs", ACCESS_TOKEN, .read = admit_prepare, .write = admit_write,
     .refusal = "run.refused",
     .fields = LIST("command", "shell", "repo", "worktree", "backend", "team", "join",
                    "parent_run", "session", "opened_by", "directory", "force", "approvals", "project")},
    {"GET", "/v1/runs", ACCESS_TOKEN, .lookup = runs_list},
    {"POST", "/v1/runs/*/kill", ACCESS_TOKEN, .write = runs_kill, .alone = true, .urgent = true,
     .fields = LIST("lost")},
    {"POST", "/v1/runs/*/lease", ACCESS_LEASE, .read = lease_renew, .lookup = lease_explain_end,
     .fields = LIST("version", "wait")},
    {"POST", "/v1/runs/*/confine", ACCESS_LEASE, .read = lease_confine, .fields = LIST("ask_seconds")},
    {"POST", "/v1/runs/*/ports", ACCESS_LEASE, .write = lease_set_ports, .fields = LIST("ports")},
    {"POST", "/v1/runs/*/finish", ACCESS_LEASE, .write = lease_finish, .urgent = true,
     .fields = LIST("report", "decided")},
    {"POST", "/v1/runs/*/publish", ACCESS_LEASE, .write = receipts_publish,
     .fields = LIST("version", "branch", "old", "new", "commits", "decided")},

    {"POST", "/v1/approvals", ACCESS_TOKEN, .read = approvals_ask, .write = approvals_ask_write,
     .alone = true, .refusal = "approval.refused",
     .fields = LIST("action", "resource", "command", "repo", "worktree", "directory", "force",
                    "backend", "sandboxed", "ttl_seconds", "approval", "keep", "withdraw",
                    "right", "justification", "root", "personal", "obeyed", "project")},
    {"POST", "/v1/runs/*/approvals", ACCESS_LEASE, .read = approvals_ask,
     .write = approvals_ask_write, .alone = true, .refusal = "approval.refused",
     .fields = LIST("action", "resource", "command", "directory", "ttl_seconds", "approval", "keep",
                    "withdraw", "right", "justification", "personal", "obeyed")},
    {"GET", "/v1/approvals", ACCESS_TOKEN, .read = approvals_await, .lookup = approvals_list,
     .parameters = LIST("state", "limit", "after", "wait")},
    {"GET", "/v1/approvals/*", ACCESS_TOKEN, .lookup = approvals_show,
     .write = approvals_show_lapsed, .alone = true},
    {"POST", "/v1/approvals/*/approve", ACCESS_TOKEN, .write = approvals_approve, .alone = true,
     .refusal = "approval.refused", .fields = LIST("scope", "reason")},
    {"POST", "/v1/approvals/*/deny", ACCESS_TOKEN, .write = approvals_deny, .alone = true,
     .fields = LIST("reason"), .urgent = true},
    {"POST", "/v1/approvals/*/withdraw", ACCESS_TOKEN, .write = approvals_withdraw, .alone = true,
     .fields = LIST("reason"), .urgent = true},

    {"GET", "/.well-known/oauth-authorization-server", ACCESS_PUBLIC, .read = oauth_metadata},
    {"POST", "/oauth/token", ACCESS_TOKEN, .write = oauth_exchange, .refusal = "token.refused",
     .dialect = &oauth_exchange_dialect,
     .fields = LIST("grant_type", "subject_token", "subject_token_type", "requested_token_type",
                    "actor", "authorization_details", "ttl_seconds", "dpop_jkt", "audience",
                    "resource", "scope", "actor_token", "actor_token_type")},
    {"POST", "/oauth/introspect", ACCESS_TOKEN, .read = oauth_introspect,
     .dialect = &oauth_introspect_dialect, .fields = LIST("token", "client_secret")},
    {"POST", "/oauth/revoke", ACCESS_TOKEN, .write = oauth_revoke, .alone = true,
     .dialect = &oauth_revoke_dialect, .fields = LIST("token", "client_secret"), .urgent = true},
    {"GET", "/v1/nonce", ACCESS_PUBLIC, .read = oauth_nonce},
    {"GET", "/v1/forward-auth/*", ACCESS_TOKEN, .read = forward_auth_decide,
     .dialect = &forward_auth_dialect},

    {"GET", "/.well-known/authzen-configuration", ACCESS_PUBLIC, .read = authzen_metadata},
    {"POST", "/access/v1/evaluation", ACCESS_ADMIN, .right = "check", .read = authzen_evaluate,
     .dialect = &authzen_dialect, .fields = LIST("subject", "action", "resource", "context")},
    {"POST", "/access/v1/evaluations", ACCESS_ADMIN, .right = "check",
     .read = authzen_evaluate_all, .dialect = &authzen_dialect,
     .fields = LIST("subject", "action", "resource", "context", "evaluations", "options")},

    {"GET", "/v1/secrets", ACCESS_ADMIN, .right = "secrets", .read = secrets_list},
    {"PUT", "/v1/secrets/*", ACCESS_ADMIN, .right = "secrets", .write = secrets_put, .alone = true,
     .fields = LIST("key", "url", "header", "scheme", "git")},
    {"DELETE", "/v1/secrets/*", ACCESS_ADMIN, .right = "secrets", .write = secrets_remove,
     .alone = true, .urgent = true},
    {"POST", RELAY_PATH "*", ACCESS_TOKEN, .relays = true, .dialect = &relay_git_dialect,
     .digest = relay_git_digest, .read = relay_judge,
     .write = relay_begin, .refusal = "secret.refused", .max_body_bytes = RELAY_MAX_BYTES},

    {"POST", "/v1/console/links", ACCESS_TOKEN, .write = console_link,
     .fields = LIST("ttl_seconds", "listen", "port")},
    {"POST", "/v1/console/sign-in", ACCESS_PUBLIC, .read = console_check_code,
     .write = console_sign_in, .alone = true, .fields = LIST("code")},
    {"POST", "/v1/console/sign-out", ACCESS_TOKEN, .write = console_sign_out, .alone = true,
     .urgent = true},

    {"POST", "/v1/receipts/lookup", ACCESS_TOKEN, .lookup = receipts_lookup,
     .fields = LIST("commits", "repo")},
    {"POST", "/v1/receipts", ACCESS_ADMIN, .right = "tokens", .write = receipts_replace,
     .fields = LIST("repo", "branch", "old", "new", "commits", "replaces")},
};
/* clang-format on */

_Static_assert(COUNT(routes) <= METRICS_MAX_ROUTES, "each route has its counters");

const struct route *route_at(size_t number)
{
    return number < COUNT(routes) ? &routes[number] : NULL;
}

size_t route_number(const struct route *route)
{
    return (size_t)(route - routes);
}

/* A "*" stands for one whole segment. */
static bool path_matches(const struct route *route, const char *path, struct span *id)
{
    const char *pattern = route->path;
    const char *star = strchr(pattern, '*');
    if (!star)
        return strcmp(pattern, path) == 0;
    size_t before = (size_t)(star - pattern);
    if (strncmp(pattern, path, before) != 0)
        return false;
    *id = (struct span){path + before, strcspn(path + before, "/")};
    return id->len > 0 && (route->relays || strcmp(star + 1, id->data + id->len) == 0);
}

const struct route *route_find(const char *method, const char *path, char **id)
{
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < COUNT(routes); i++) {
        struct span segment = {0};
        if ((routes[i].relays || strcmp(routes[i].method, method) == 0) &&
            path_matches(&routes[i], path, &segment)) {
            *id = segment.len ? span_dup(segment) : NULL;
            return &routes[i];
        }
    }
    return NULL;
}

struct call *route_call(struct server *server, struct exchange *exchange)
{
    char *id = NULL;
    const struct route *route = route_find(http_method(exchange), http_path(exchange), &id);
    return call_new(server, exchange, route, id);
}

void route_methods(const char *path, struct buf *out)
{
    struct span segment;
    for (size_t i = 0; i < COUNT(routes); i++)
        if (path_matches(&routes[i], path, &segment))
            buf_printf(out, "%s%s", out->len ? ", " : "", routes[i].method);
}
