/*
 * Signing in to the console. A link's code is spent on a session, which is a child of the token
 * that asked for the link. So it never has more than that token, and it ends with it.
 */
#include "base/alloc.h"
#include "server/api/routes.h"
#include "server/api/tokens/tokens.h"
#include "server/console/port.h"
#include "server/state/changes.h"
#include "tokens/secret.h"

#define LINK_TTL_S 300
#define RANDOM_DIGITS 32
#define TAG_DIGITS 16

/* A code is kept like an Idempotency-Key, by its digest, under callers that no token can be. */
#define CODES_GIVEN "console link"
#define CODES_SPENT "console session"

static const char *const areas[] = {"tokens", "approvals", "audit", "policy", "check"};

/* Random digits and then their tag, by which a stranger's guess is kept from the writer. */
static char *code_from(const struct server *server, const char *digits)
{
    CLEANUP(secret_free) char *name = xasprintf("console %.*s", RANDOM_DIGITS, digits);
    CLEANUP(secret_free) char *tag = identity_lease(&server->identity, name);
    return xasprintf("%.*s%.*s", RANDOM_DIGITS, digits, TAG_DIGITS, tag);
}

/* What the console can use of the bearer's rights. *out must be empty. */
static int session_rights(const struct call *call, struct rights *out, struct error *err)
{
    for (size_t i = 0; i < COUNT(areas); i++) {
        CLEANUP(string_free) char *right = xasprintf("admin:%s", areas[i]);
        if (call_may(call, ACTION_ADMIN, areas[i]) && rights_add(out, EFFECT_ALLOW, right, err) < 0)
            return -1;
    }
    if (out->count == 0)
        return error_set(err, ERR_DENIED,
                         "the console needs one of admin:tokens, admin:approvals, admin:audit, "
                         "admin:policy and admin:check, and token %s (%s) has none",
                         call->token, call->actor);
    return 0;
}

static int require_asker(const struct call *call, struct error *err)
{
    if (http_label(call->exchange))
        return error_set(err, ERR_DENIED, "the console cannot be opened from inside a sandbox");
    const struct token_record *record = call->bearer->record;
    if (record->claims.key_id)
        return error_set(err, ERR_DENIED,
                         "this token is bound to a key, which a browser cannot prove; use a token "
                         "that is not bound");
    if (record->console || record->claims.ancestors.count >= CHAIN_MAX_ANCESTORS)
        return error_set(err, ERR_DENIED,
                         "this token cannot have a console session below it; use its parent");
    CLEANUP(rights_done) struct rights rights = {0};
    return session_rights(call, &rights, err);
}

static int put_loopback_url(struct call *call, struct error *err)
{
    bool wanted = false;
    int64_t port = 0;
    const char *url = NULL;
    if (json_get_bool(call->body, "listen", OPTIONAL, &wanted, err) < 0 ||
        json_get_integer(call->body, "port", OPTIONAL, 1, UINT16_MAX, &port, err) < 0)
        return -1;
    if (!wanted)
        return port ? error_set(err, ERR_USAGE, "\"port\" goes with \"listen\"") : 0;
    if (http_transport(call->exchange) != HTTP_UNIX)
        return error_set(err, ERR_DENIED, "only a caller on the server's socket may open a port");
    if (port_open(call->server, (uint16_t)port, &url, err) < 0)
        return -1;
    call_put(call, "server", json_bytes(url));
    return 0;
}

int console_link(struct call *call, struct error *err)
{
    int64_t session_ends_s = 0;
    if (require_asker(call, err) < 0 || tokens_read_expiry(call, NULL, &session_ends_s, err) < 0 ||
        put_loopback_url(call, err) < 0)
        return -1;
    json_int_t expires_s = call->now_s + LINK_TTL_S;
    json_t *terms = json_pack("{sI sI}", "expires_at", expires_s, "ttl_seconds",
                              (json_int_t)(session_ends_s - call->now_s));
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, terms);

    struct store *store = call->server->store;
    struct author author = call_author(call);
    CLEANUP(secret_free) char *digits = secret_random_hex(RANDOM_DIGITS / 2);
    CLEANUP(secret_free) char *code = code_from(call->server, digits);
    CLEANUP(string_free) char *digest = token_record_digest(span_of(code));
    if (audit_write(store, &author, "console.link", NULL, terms, err) < 0 ||
        store_add_mint_key(store, CODES_GIVEN, digest, buf_text(&text), call->token, err) < 0)
        return -1;
    call->status = 201;
    call_put(call, "code", json_bytes(code));
    call_put(call, "expires_at", json_integer(expires_s));
    return 0;
}

/* Signing in */

static int refuse_link(enum error_code code, const char *why, struct error *err)
{
    return error_set(err, code, "this sign-in link %s; run `writ console` for a new one", why);
}

int console_check_code(struct call *call, struct error *err)
{
    CLEANUP(secret_free) char *code = NULL;
    if (json_get_text(call->body, "code", REQUIRED, &code, err) < 0)
        return -1;
    CLEANUP(secret_free) char *genuine = code_from(call->server, code);
    struct digest given = secret_hash(NULL, span_of(code));
    struct digest expected = secret_hash(NULL, span_of(genuine));
    if (!digest_equals(&given, &expected))
        return refuse_link(ERR_BAD_SIGNATURE, "is incomplete, or is another server's", err);
    return 0;
}

static int require_unspent(struct store *store, const char *digest, struct error *err)
{
    CLEANUP(string_free) char *terms = NULL;
    CLEANUP(string_free) char *session = NULL;
    if (store_get_mint_key(store, CODES_SPENT, digest, &terms, &session, err) == 0)
        return refuse_link(ERR_EXPIRED, "has been used", err);
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}

/* From here on the call is that of the token that asked for the link, whose terms are its body. */
static int assume_asker(struct call *call, const char *digest, struct error *err)
{
    struct store *store = call->server->store;
    CLEANUP(string_free) char *terms = NULL;
    if (store_get_mint_key(store, CODES_GIVEN, digest, &terms, &call->token, err) < 0)
        return err->code == ERR_NOT_FOUND ? refuse_link(ERR_EXPIRED, "is unknown", err) : -1;
    int64_t expires_s = 0;
    json_free(&call->body);
    if (require_unspent(store, digest, err) < 0 ||
        json_parse(span_of(terms), &call->body, err) < 0 ||
        json_get_integer(call->body, "expires_at", REQUIRED, 0, INT64_MAX, &expires_s, err) < 0)
        return -1;
    if (call->now_s >= expires_s)
        return refuse_link(ERR_EXPIRED, "has expired", err);

    struct token_entry *asker = NULL;
    if (state_live_token(&call->server->state, call->token, call->now_s, &asker, err) < 0)
        return -1;
    call->bearer = asker;
    call->actor = xstrdup(asker->row.actor);
    return 0;
}

/* The caller owns *id. */
static int mint_session(struct call *call, char **id, struct error *err)
{
    struct server *server = call->server;
    const struct token_entry *parent = call->bearer;
    CLEANUP(token_record_done)
    struct token_record record =
        token_record_new(server->identity.keyring->issuer, call->actor, call->now_s);
    record.console = true;
    record.claims.repo = xstrdup_optional(parent->record->claims.repo);
    record.claims.home = xstrdup_optional(parent->record->claims.home);
    strings_add_all(&record.claims.ancestors, &parent->record->claims.ancestors);
    strings_add(&record.claims.ancestors, parent->row.id);

    struct author author = call_author(call);
    CLEANUP(issued_token_done) struct issued_token issued = {0};
    if (session_rights(call, &record.claims.rights, err) < 0 ||
        tokens_read_expiry(call, parent, &record.claims.expires_s, err) < 0 ||
        tokens_spend(server->store, parent, BUDGET_CHILDREN, err) < 0 ||
        change_add_token(server->store, &author, &server->identity.key, &record, parent, &issued,
                         err) < 0)
        return -1;
    buf_add(&call->reply_text, issued.object.data, issued.object.len);
    tokens_end_reply(call, issued.text, NULL);
    *id = xstrdup(record.claims.id);
    return 0;
}

int console_sign_in(struct call *call, struct error *err)
{
    CLEANUP(string_free)
    char *digest = token_record_digest(span_of(json_peek_text(call->body, "code")));
    CLEANUP(string_free) char *id = NULL;
    if (assume_asker(call, digest, err) < 0 || mint_session(call, &id, err) < 0)
        return -1;
    call->status = 201;
    return store_add_mint_key(call->server->store, CODES_SPENT, digest, "{}", id, err);
}

/* It expires. To revoke it would also take back the approvals that were given with it. */
int console_sign_out(struct call *call, struct error *err)
{
    if (!call->bearer->record->console)
        return error_set(err, ERR_USAGE, "this token is not a console session; revoke it instead");
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (token_entry_fetch(call->server->store, call->token, &entry, err) < 0)
        return -1;
    entry->record->claims.expires_s = call->now_s;
    CLEANUP(secret_free) char *token = NULL;
    return tokens_amend(call, entry, "console.sign_out", NULL, &token, err);
}
