#include "server/standards/oauth_wire.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "server/api/input.h"
#include "server/api/problem.h"
#include "tokens/base64.h"

static int form_decode(struct span text, char **out, struct error *err)
{
    CLEANUP(secret_free) char *spaced = span_dup(text);
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    CLEANUP(buf_wipe) struct buf decoded = {0};
    if (memchr(text.data, '\0', text.len) || !text_percent_decode(spaced, &decoded))
        return error_set(err, ERR_USAGE, "in a form, %% needs two hex digits, and no byte is 00");
    *out = buf_take(&decoded);
    return 0;
}

static int read_pair(struct call *call, struct span pair, struct error *err)
{
    struct span encoded_name;
    CLEANUP(string_free) char *name = NULL;
    CLEANUP(secret_free) char *value = NULL;
    if (!span_next(&pair, '=', &encoded_name) || pair.len == 0)
        return 0;
    if (form_decode(encoded_name, &name, err) < 0 || form_decode(pair, &value, err) < 0)
        return -1;
    for (const char *const *field = call->route->fields; *field; field++) {
        if (strcmp(*field, name) != 0)
            continue;
        if (json_object_get(call->form, name))
            return error_set(err, ERR_USAGE, "the form has \"%s\" twice", name);
        json_put(call->form, name, json_bytes(value));
    }
    return 0;
}

int oauth_read_form(struct call *call, struct error *err)
{
    if (call_require_type(call, "application/x-www-form-urlencoded", err) < 0 ||
        input_require_kept(call, err) < 0)
        return -1;
    call->form = json_object();
    for (struct span rest = http_body(call->exchange), pair; span_next(&rest, '&', &pair);)
        if (read_pair(call, pair, err) < 0)
            return -1;
    return 0;
}

static int read_basic(struct span encoded, char **secret, struct error *err)
{
    CLEANUP(buf_wipe) struct buf pair = {0};
    const char *colon = base64_decode(&pair, encoded) ? strchr(buf_text(&pair), ':') : NULL;
    if (!colon)
        return error_set(err, ERR_MALFORMED, "Basic authentication takes NAME:TOKEN in base64");
    return form_decode(span_of(colon + 1), secret, err);
}

int oauth_read_client(struct call *call, struct error *err)
{
    if (json_get_text(call->form, "client_secret", OPTIONAL, &call->offered.credential, err) < 0)
        return -1;
    if (call->offered.credential && http_header(call->exchange, "Authorization"))
        return error_set(err, ERR_USAGE, "send client_secret or Authorization, not both");
    struct span basic = call_authorization(call, "Basic");
    return basic.len > 0 ? read_basic(basic, &call->offered.credential, err) : 0;
}

void oauth_name_error(struct call *call, const char *name)
{
    json_free(&call->problem);
    call->problem = json_pack("{ss}", "error", name);
}

/* A description is printable ASCII without quotes and backslashes. */
static json_t *description_of(const char *message)
{
    CLEANUP(buf_done) struct buf text = {0};
    for (const char *at = message; *at; at++) {
        if (*at == '\n') {
            buf_add_text(&text, "; ");
            at += strspn(at + 1, " ");
        } else {
            bool plain = *at >= ' ' && *at < 0x7f && *at != '\\';
            buf_add_char(&text, (char)(*at == '"' ? '\'' : plain ? *at : '?'));
        }
    }
    return json_bytes(buf_text(&text));
}

struct refusal {
    unsigned status;
    const char *error;
};

static struct refusal refusal_of(const struct call *call, bool credential_is_clients)
{
    enum error_code code = call->job.err.code;
    unsigned status = problem_status(code);
    if (code == ERR_BAD_PROOF || code == ERR_NEEDS_NONCE)
        return (struct refusal){credential_is_clients && !call->offered.credential ? 401 : 400,
                                code == ERR_BAD_PROOF ? "invalid_dpop_proof" : "use_dpop_nonce"};
    if (status == 401 && credential_is_clients)
        return (struct refusal){401, "invalid_client"};
    if (status == 500)
        return (struct refusal){500, "server_error"};
    if (status == 429 || status == 503)
        return (struct refusal){status, "temporarily_unavailable"};
    return (struct refusal){400, "invalid_request"};
}

void oauth_refuse(struct call *call, bool credential_is_clients)
{
    const struct error *err = &call->job.err;
    struct refusal refusal = refusal_of(call, credential_is_clients);
    if (refusal.status == 401 &&
        (call->offered.credential || call_authorization(call, "Basic").len > 0))
        http_add_header(call->exchange, "WWW-Authenticate", "Basic realm=\"writ\"");
    else if (refusal.status == 401)
        problem_challenge(call->exchange, err->code);

    CLEANUP(json_free)
    json_t *document = json_pack("{ss so ss}", "error", refusal.error, "error_description",
                                 description_of(err->message), "code", error_code_name(err->code));
    if (call->problem)
        json_object_update_existing(document, call->problem);
    struct http_response response = {refusal.status, "application/json", {0}};
    json_write(&response.body, document);
    http_reply(call->exchange, &response);
}
