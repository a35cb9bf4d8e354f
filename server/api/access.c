#include "server/api/access.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/home.h"
#include "server/api/relay_request.h"
#include "server/http/certificate.h"
#include "server/state/digest_cache.h"
#include "server/state/signed_copy.h"

enum carrier { IN_BODY, AS_BEARER, AS_DPOP };

struct credential {
    struct span text;
    enum carrier carrier;
};

static int read_credential(const struct call *call, struct credential *out, struct error *err)
{
    if (call->offered.credential)
        *out = (struct credential){span_trim(span_of(call->offered.credential)), IN_BODY};
    else if (call_authorization(call, "DPoP").len > 0)
        *out = (struct credential){call_authorization(call, "DPoP"), AS_DPOP};
    else
        *out = (struct credential){call_authorization(call, "Bearer"), AS_BEARER};
    if (out->text.len == 0 && call->route->relays)
        out->text = relay_credential(call);
    if (out->text.len == 0)
        return error_set(err, ERR_NO_TOKEN, "no token; send \"Authorization: Bearer TOKEN\"");
    return 0;
}

static int identify_lease(const struct call *call, struct span text, struct error *err)
{
    if (http_label(call->exchange))
        return error_set(err, ERR_DENIED, "a connection from inside a sandbox takes no lease");
    if (!identity_lease_matches(&call->server->identity, call->id, text))
        return error_set(err, ERR_BAD_SIGNATURE,
                         "that is not this run's lease; send the one that admission gave");
    return 0;
}

/* The server signed that itself, so its digest is proof enough. */
static struct token_entry *find_newest_copy(const struct server *server, struct span text)
{
    CLEANUP(string_free) char *digest = digest_cache_find(server->digest_cache, text);
    if (digest)
        return table_find(&server->state.tokens_by_digest, digest);
    digest = token_record_digest(text);
    struct token_entry *entry = table_find(&server->state.tokens_by_digest, digest);
    if (entry)
        digest_cache_add(server->digest_cache, text, digest);
    return entry;
}

/* *out is the claims of the server's record, or `verified` if that has left memory. */
static int read_token(const struct server *server, struct span text, struct claims *verified,
                      const struct claims **out, struct error *err)
{
    struct token_entry *known = find_newest_copy(server, text);
    if (!known && signed_copy_verify(server, text, verified, err) < 0)
        return -1;
    if (!known)
        known = table_find(&server->state.tokens_by_id, verified->id);
    if (known && token_entry_open(known, err) < 0)
        return -1;
    *out = known ? &known->record->claims : verified;
    return 0;
}

int access_name_token(const struct call *call, const char *text, char **id, struct error *err)
{
    CLEANUP(claims_done) struct claims verified = {0};
    const struct claims *claims = NULL;
    if (read_token(call->server, span_trim(span_of(text)), &verified, &claims, err) < 0)
        return -1;
    *id = xstrdup(claims->id);
    return 0;
}

/* Bound tokens */

static bool same_key(const char *one, const char *other)
{
    return one && other && strcmp(one, other) == 0;
}

/* The client chooses the Host, and could so pass off a proof that was made for another server. */
static bool is_own_host(const struct call *call)
{
    if (http_transport(call->exchange) != HTTP_TLS)
        return true; /* the caller is on this machine */
    const char *host = http_header(call->exchange, "Host");
    if (!host)
        return false;
    bool bracketed = host[0] == '[';
    CLEANUP(string_free)
    char *name = xstrndup(host + bracketed, strcspn(host + bracketed, bracketed ? "]" : ":"));
    return certificate_covers(call->server->certificate, name);
}

/* With one of these, a header that goes before the path could stand in for the path or the host. */
static int require_plain_origin(const struct call *call, struct error *err)
{
    static const char *const own[] = {"Host", NULL};
    static const char *const guarded[] = {"X-Forwarded-Proto", "X-Forwarded-Host", NULL};
    for (const char *const *name = call->offered.guarded_url ? guarded : own; *name; name++) {
        const char *value = http_header(call->exchange, *name);
        if (value && strpbrk(value, "/\\?#@"))
            return error_set(err, ERR_BAD_PROOF,
                             "beside a DPoP proof, %s may hold no / \\ ? # or @", *name);
    }
    return 0;
}

/* Sets `proof`. A `key_id` of NULL takes any key. */
static int verify_proof(struct call *call, const struct credential *credential, const char *key_id,
                        struct error *err)
{
    const char *text = http_header(call->exchange, "DPoP");
    if (!text || credential->carrier == AS_BEARER)
        return error_set(err, ERR_BAD_PROOF,
                         "the token is bound to the key %s, and the request does not prove it\n"
                         "  use it where `writ token key` prints that, or send \"Authorization: "
                         "DPoP TOKEN\" and a DPoP header",
                         key_id);
    if (require_plain_origin(call, err) < 0)
        return -1;
    if (!call->offered.guarded_url && !is_own_host(call))
        return error_set(err, ERR_BAD_PROOF,
                         "a DPoP proof must name a host of the server's certificate");
    CLEANUP(string_free) char *url = call_url(call, http_path(call->exchange));
    struct proof_target target = {
        call->offered.guarded_method ? call->offered.guarded_method : http_method(call->exchange),
        call->offered.guarded_url ? call->offered.guarded_url : url,
        credential->carrier == AS_DPOP ? credential->text : (struct span){"", 0}};
    call->now_s = clock_now_s();
    if (proof_verify(span_of(text), &target, call->now_s, &call->offered.proof, err) < 0)
        return -1;
    if (key_id && !same_key(key_id, call->offered.proof.key.id))
        return error_set(err, ERR_BAD_PROOF,
                         "the token is bound to the key %s, and the DPoP proof is by another",
                         key_id);
    return 0;
}

static int spend_proof(struct call *call, struct error *err)
{
    struct spent_proofs *spent = call->server->spent_proofs;
    if (!call->offered.proof.id ||
        spent_proofs_add(spent, &call->offered.proof, call->now_s, err) == 0)
        return 0;
    http_add_header(call->exchange, "DPoP-Nonce", spent_proofs_nonce(spent));
    return -1;
}

/* NULL if the token is not bound, or has expired and left memory. */
static const char *key_of(const struct call *call, const char *token)
{
    struct error ignored;
    struct token_entry *entry = token ? table_find(&call->server->state.tokens_by_id, token) : NULL;
    return entry && token_entry_open(entry, &ignored) == 0 ? entry->record->claims.key_id : NULL;
}

static int check_possession(struct call *call, const struct credential *credential,
                            const char *key_id, struct error *err)
{
    if (!key_id && credential->carrier == AS_DPOP)
        return error_set(err, ERR_BAD_PROOF,
                         "the token is bound to no key; send \"Authorization: Bearer TOKEN\"");
    bool offered = credential->carrier != AS_BEARER && http_header(call->exchange, "DPoP");
    /* The executor proved its run's key when it confined the connection. */
    if (!offered && (!key_id || same_key(key_id, key_of(call, call->confined.token))))
        return 0;
    return verify_proof(call, credential, key_id, err);
}

int access_require_run_key(struct call *call, const struct run *run, struct error *err)
{
    const char *key_id = key_of(call, run->token);
    struct credential lease;
    if (!key_id)
        return 0;
    if (read_credential(call, &lease, err) < 0 || verify_proof(call, &lease, key_id, err) < 0)
        return -1;
    return spend_proof(call, err);
}

int access_keep_bound(const struct call *call, const char *key_id, struct error *err)
{
    const char *own = call->bearer->record->claims.key_id;
    if (own && !call->offered.proof.id && !same_key(own, key_id))
        return error_set(err, ERR_DENIED,
                         "inside a sandbox, a bound token gets no lease, and only tokens that are "
                         "bound to its own key, %s",
                         own);
    return 0;
}

/* The two stages */

static int identify(struct call *call, struct error *err)
{
    struct credential credential;
    if (call->route->access == ACCESS_PUBLIC)
        return 0;
    if (read_credential(call, &credential, err) < 0)
        return -1;
    if (call->route->access == ACCESS_LEASE)
        return identify_lease(call, credential.text, err);

    CLEANUP(claims_done) struct claims verified = {0};
    const struct claims *claims = NULL;
    if (read_token(call->server, credential.text, &verified, &claims, err) < 0 ||
        check_possession(call, &credential, claims->key_id, err) < 0)
        return -1;
    call->token = xstrdup(claims->id);
    call->actor = xstrdup(claims->actor);
    return 0;
}

int access_identify(struct call *call, struct error *err)
{
    if (identify(call, err) < 0)
        return -1;
    /* A dead token is about to be refused, and must not fill the server's memory. */
    bool counts = call->offered.proof.id &&
                  state_of_token(&call->server->state, call->token, call->now_s) == TOKEN_LIVE;
    return counts ? spend_proof(call, err) : 0;
}

int access_authorize(struct call *call, struct error *err)
{
    enum route_access access = call->route->access;
    call->now_s = state_see_time(&call->server->state, clock_now_s());
    call->bearer = NULL;
    if (access == ACCESS_PUBLIC || access == ACCESS_LEASE)
        return 0;

    struct token_entry *bearer = NULL;
    if (state_live_token(&call->server->state, call->token, call->now_s, &bearer, err) < 0)
        return -1;
    const char *confined_to = call->confined.token;
    if (confined_to && !token_entry_within(bearer, confined_to))
        return error_set(err, ERR_DENIED,
                         "a connection from inside a sandbox takes only the run's token (%s) and "
                         "its descendants",
                         confined_to);
    call->bearer = bearer;

    if (access == ACCESS_TOKEN)
        return 0;
    if (access == ACCESS_ADMIN)
        return call_require(call, ACTION_ADMIN, call->route->right, err);
    if (!bearer->record->admin)
        return error_set(err, ERR_DENIED, "only $WRIT_HOME/" HOME_ADMIN_TOKEN " may do this");
    return 0;
}

bool access_is_likely(struct call *call)
{
    struct error ignored;
    return identify(call, &ignored) == 0 && access_authorize(call, &ignored) == 0;
}
