#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "client/client.h"
#include "client/login.h"
#include "executor/lease/possession.h"
#include "tokens/token.h"

static const struct flag flags[] = {
    {"--revoke", FLAG_SWITCH, NULL, "first revoke the token, and so all that was minted from it"},
    {0},
};

static int revoke_saved(struct error *err)
{
    CLEANUP(login_done) struct login login = {0};
    if (login_read(&login, err) < 0)
        return -1;
    if (!login.token)
        return 0;
    CLEANUP(claims_done) struct claims claims = {0};
    CLEANUP(destination_done) struct destination destination = {0};
    if (token_peek(span_of(login.token), &claims, err) < 0 ||
        destination_load(login.urls, NULL, &destination, err) < 0)
        return -1;

    CLEANUP(client_free) struct client *client = client_new(&destination, possession_prove);
    CLEANUP(string_free) char *path = xasprintf("/v1/tokens/%s/revoke", claims.id);
    CLEANUP(json_free) json_t *body = json_pack("{s:s}", "reason", "logged out");
    struct client_request request = {"POST", path, .bearer = login.token, .body = body};
    if (client_call(client, &request, NULL, err) == 0 || err->code == ERR_REVOKED ||
        err->code == ERR_EXPIRED)
        return 0;
    return error_wrap(err, "still logged in");
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool revoking = arguments_have(arguments, "--revoke");
    bool existed = false;
    if ((revoking && revoke_saved(err) < 0) || login_remove(&existed, err) < 0)
        return -1;
    CLEANUP(json_free)
    json_t *document =
        json_pack("{s:b, s:b}", "logged_out", existed, "revoked", existed && revoking);
    if (!output_json(arguments, document))
        puts(!existed   ? "Not logged in."
             : revoking ? "Logged out, and revoked the token."
                        : "Logged out. The token stays valid until it expires or is revoked.");
    return STATUS_DONE;
}

const struct verb verb_logout = {
    .name = "logout",
    .summary = "Forget the server and token of `writ login`",
    .examples = "writ logout\n"
                "writ logout --revoke\n",
    .syntax = {.flags = {flags}},
    .host_only = true,
    .run = run,
};
