/* Token exchange (RFC 8693): a mint by the subject token, in OAuth's words. */
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "base/text.h"
#include "server/api/routes.h"
#include "server/api/tokens/blocks.h"
#include "server/api/tokens/mint.h"
#include "server/standards/oauth_wire.h"

#define TYPE_ACCESS_TOKEN "urn:ietf:params:oauth:token-type:access_token"
#define TYPE_JWT "urn:ietf:params:oauth:token-type:jwt"

static int check_type(const json_t *form, const char *key, enum presence presence,
                      struct error *err)
{
    CLEANUP(string_free) char *type = NULL;
    if (json_get_text(form, key, presence, &type, err) < 0)
        return -1;
    if (type && strcmp(type, TYPE_ACCESS_TOKEN) != 0 && strcmp(type, TYPE_JWT) != 0)
        return error_set(err, ERR_USAGE, "%s must be " TYPE_ACCESS_TOKEN " or " TYPE_JWT, key);
    return 0;
}

/* To ignore one of these would give a token that is wider than the client believes. */
static int refuse_other_limits(struct call *call, struct error *err)
{
    const json_t *form = call->form;
    const char *audience = json_peek_text(form, "audience");
    if (json_object_get(form, "resource") ||
        (audience[0] && strcmp(audience, CLAIMS_AUDIENCE) != 0)) {
        error_format(err, ERR_USAGE,
                     "the only audience is " CLAIMS_AUDIENCE
                     "; narrow it with authorization_details");
        return oauth_blame(call, "invalid_target");
    }
    if (json_object_get(form, "scope")) {
        error_format(err, ERR_USAGE, "there are no scopes; use authorization_details");
        return oauth_blame(call, "invalid_scope");
    }
    if (json_object_get(form, "actor_token") || json_object_get(form, "actor_token_type"))
        return error_set(err, ERR_USAGE, "there are no actor tokens; name the child in actor");
    return 0;
}

static int prepare(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *grant_type = NULL;
    if (oauth_read_form(call, err) < 0 ||
        json_get_text(call->form, "grant_type", REQUIRED, &grant_type, err) < 0)
        return -1;
    if (strcmp(grant_type, OAUTH_GRANT_TYPE) != 0) {
        error_format(err, ERR_USAGE, "the only grant_type is " OAUTH_GRANT_TYPE);
        return oauth_blame(call, "unsupported_grant_type");
    }
    if (check_type(call->form, "subject_token_type", REQUIRED, err) < 0 ||
        check_type(call->form, "requested_token_type", OPTIONAL, err) < 0 ||
        refuse_other_limits(call, err) < 0)
        return -1;
    return json_get_text(call->form, "subject_token", REQUIRED, &call->offered.credential, err);
}

static int put_rights(json_t *mint, const char *text, struct error *err)
{
    CLEANUP(json_free) json_t *details = NULL;
    CLEANUP(rights_done) struct rights rights = {0};
    if (json_parse(span_of(text), &details, err) < 0 || rights_from_json(details, &rights, err) < 0)
        return -1;
    bool only_denies = rights.count > 0;
    for (enum effect effect = EFFECT_DENY; effect <= EFFECT_ALLOW; effect++) {
        CLEANUP(strings_done) struct strings list = {0};
        rights_list(&rights, effect, &list);
        json_put(mint, effect_name(effect), json_from_strings(&list));
        only_denies &= effect == EFFECT_DENY || list.count == 0;
    }
    if (!only_denies)
        json_put(mint, "preset", json_bytes("none"));
    return 0;
}

/* The body is that of a mint, which is also what the audit log may keep: it has no token in it. */
static int read_body(struct call *call, struct error *err)
{
    static const char *const as_they_are[] = {"actor", "dpop_jkt"};
    json_t *mint = call->body = json_object();
    if (call->offered.proof.id)
        json_put(mint, "dpop_jkt", json_bytes(call->offered.proof.key.id));
    for (size_t i = 0; i < COUNT(as_they_are); i++)
        if (json_object_get(call->form, as_they_are[i]))
            json_put(mint, as_they_are[i],
                     json_incref(json_object_get(call->form, as_they_are[i])));

    const char *ttl = json_peek_text(call->form, "ttl_seconds");
    int64_t ttl_s = 0;
    if (ttl[0] && !text_to_number(span_of(ttl), INT64_MAX, &ttl_s))
        return error_set(err, ERR_USAGE, "ttl_seconds must be a whole number");
    if (ttl[0])
        json_put(mint, "ttl_seconds", json_integer(ttl_s));

    const char *details = json_peek_text(call->form, "authorization_details");
    if (!details[0] || put_rights(mint, details, err) == 0)
        return 0;
    error_format_context(err, "authorization_details");
    return call->bearer ? oauth_blame(call, "invalid_authorization_details") : -1;
}

static void refuse(struct call *call)
{
    oauth_refuse(call, false);
}

const struct dialect oauth_exchange_dialect = {prepare, read_body, refuse};

static bool details_are_at_fault(const struct call *call, const struct error *err)
{
    const char *actor = json_peek_text(call->body, "actor");
    struct error blocked;
    return err->code == ERR_DENIED && blocks_refuse(call, actor, &blocked) == 0 &&
           json_object_get(call->form, "authorization_details") &&
           (call->bearer->record->admin || call_may(call, ACTION_DELEGATE, actor));
}

int oauth_exchange(struct call *call, struct error *err)
{
    CLEANUP(minted_done) struct minted minted = {0};
    if (mint_token(call, &minted, err) < 0)
        return details_are_at_fault(call, err) ? oauth_blame(call, "invalid_authorization_details")
                                               : -1;
    const struct claims *claims = &minted.record.claims;
    bool wants_jwt = strcmp(json_peek_text(call->form, "requested_token_type"), TYPE_JWT) == 0;
    int64_t left_s = minted.expires_s - call->now_s;
    struct buf *out = &call->reply_text;
    json_add_open(out, NULL, '{');
    json_add_text(out, "access_token", minted.issued.text);
    json_add_text(out, "issued_token_type", wants_jwt ? TYPE_JWT : TYPE_ACCESS_TOKEN);
    json_add_text(out, "token_type", claims->key_id ? "DPoP" : "Bearer");
    json_add_integer(out, "expires_in", left_s > 0 ? left_s : 0);
    rights_write(out, "authorization_details", &claims->rights, false);
    buf_add_char(out, '}');
    http_add_header(call->exchange, "Pragma", "no-cache");
    return 0;
}
