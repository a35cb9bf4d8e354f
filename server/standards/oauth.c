/* OAuth's metadata (RFC 8414), introspection (RFC 7662) and revocation (RFC 7009). */
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "server/api/access.h"
#include "server/api/problem.h"
#include "server/api/routes.h"
#include "server/standards/oauth_wire.h"

static void put_list(struct call *call, const char *key, const char *const *items)
{
    json_t *list = json_array();
    for (; *items; items++)
        json_array_append_new(list, json_bytes(*items));
    call_put(call, key, list);
}

int oauth_metadata(struct call *call, struct error *err)
{
    (void)err;
    call_put_url(call, "issuer", "");
    call_put_url(call, "token_endpoint", "/oauth/token");
    call_put_url(call, "introspection_endpoint", "/oauth/introspect");
    call_put_url(call, "revocation_endpoint", "/oauth/revoke");
    call_put_url(call, "jwks_uri", "/.well-known/jwks.json");
    put_list(call, "grant_types_supported", LIST(OAUTH_GRANT_TYPE));
    put_list(call, "response_types_supported", LIST(NULL));
    put_list(call, "token_endpoint_auth_methods_supported", LIST("none"));
    put_list(call, "introspection_endpoint_auth_methods_supported",
             LIST("client_secret_basic", "client_secret_post", "Bearer", "DPoP"));
    put_list(call, "revocation_endpoint_auth_methods_supported",
             LIST("none", "client_secret_basic", "client_secret_post"));
    put_list(call, "authorization_details_types_supported", LIST("writ"));
    put_list(call, "dpop_signing_alg_values_supported", LIST("EdDSA", "Ed25519"));
    call_put(call, "token_issuer", json_bytes(call->server->identity.keyring->issuer));
    return 0;
}

int oauth_nonce(struct call *call, struct error *err)
{
    (void)err;
    call_put(call, "nonce", json_bytes(spent_proofs_nonce(call->server->spent_proofs)));
    return 0;
}

static int read_form_with_token(struct call *call, struct error *err)
{
    if (oauth_read_form(call, err) < 0 || oauth_read_client(call, err) < 0)
        return -1;
    return json_object_get(call->form, "token") ? 0 : error_set(err, ERR_USAGE, "token is missing");
}

static int read_nothing(struct call *call, struct error *err)
{
    (void)err;
    call->body = json_object();
    return 0;
}

/* The token that the form names, or NULL if that is not a live one of ours. */
static const struct token_entry *find_named(const struct call *call)
{
    struct error why;
    CLEANUP(string_free) char *id = NULL;
    struct token_entry *entry = NULL;
    if (access_name_token(call, json_peek_text(call->form, "token"), &id, &why) < 0 ||
        state_live_token(&call->server->state, id, call->now_s, &entry, &why) < 0)
        return NULL;
    return entry;
}

static bool is_in_scope(const struct call *call, const struct token_entry *entry)
{
    const char *scope = call_scope(call);
    return !scope || token_entry_within(entry, scope);
}

/* Introspection */

static void refuse_client(struct call *call)
{
    oauth_refuse(call, true);
}

const struct dialect oauth_introspect_dialect = {read_form_with_token, read_nothing, refuse_client};

int oauth_introspect(struct call *call, struct error *err)
{
    (void)err;
    const struct token_entry *entry = find_named(call);
    bool active = entry && (is_in_scope(call, entry) || call_may(call, ACTION_ADMIN, "check"));
    struct buf *out = &call->reply_text;
    if (active) {
        struct claims claims = entry->record->claims;
        claims.expires_s = token_entry_expiry(entry);
        claims_begin(out, NULL, &claims, CLAIMS_WHOLE);
        json_add_text(out, "token_type", claims.key_id ? "DPoP" : "Bearer");
    } else {
        json_add_open(out, NULL, '{');
    }
    json_add_bool(out, "active", active);
    buf_add_char(out, '}');
    return 0;
}

/* Revocation */

static bool has_client(const struct call *call)
{
    return http_header(call->exchange, "Authorization") ||
           json_object_get(call->form, "client_secret");
}

/* With no client, the token revokes itself. */
static int prepare_revocation(struct call *call, struct error *err)
{
    if (read_form_with_token(call, err) < 0)
        return -1;
    return has_client(call)
               ? 0
               : json_get_text(call->form, "token", REQUIRED, &call->offered.credential, err);
}

/* A dead token may be one whose revocation the store still lacks. */
static int require_saved(const struct call *call, struct error *err)
{
    if (call->server->state.has_unsaved)
        return error_set(err, ERR_SYSTEM, "the server cannot save revocations; check its disk");
    return 0;
}

/* A token that is forged or dead is as revoked as it can be, so that is a success. */
static void refuse_revocation(struct call *call)
{
    enum error_code code = call->job.err.code;
    if (has_client(call) || problem_status(code) != 401 || code == ERR_BAD_PROOF ||
        code == ERR_NEEDS_NONCE || require_saved(call, &call->job.err) < 0) {
        oauth_refuse(call, has_client(call));
        return;
    }
    struct http_response response = {200, "application/json", {0}};
    buf_add_text(&response.body, "{}");
    http_reply(call->exchange, &response);
}

const struct dialect oauth_revoke_dialect = {prepare_revocation, read_nothing, refuse_revocation};

int oauth_revoke(struct call *call, struct error *err)
{
    const struct token_entry *entry = find_named(call);
    if (!entry)
        return require_saved(call, err);
    if (!is_in_scope(call, entry)) {
        error_format(err, ERR_DENIED,
                     "a token revokes only itself and its descendants, unless it has admin:tokens");
        return oauth_blame(call, "unauthorized_client");
    }
    call->id = xstrdup(entry->row.id);
    return revoke_by_id(call, err);
}
