#include "cli/kit/session.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "cli/kit/credential.h"
#include "cli/kit/own_run.h"
#include "client/enclosing_run.h"
#include "client/login.h"
#include "executor/lease/possession.h"

/* A run has no admin.token and starts no server, whatever its private home may hold. */
static int require_way_out(struct client *client, bool has_token, struct error *err)
{
    bool has_server = setting_of("WRIT_URL") || (has_token && client_connect(client, err) == 0);
    if (!has_server)
        return own_run_refuse(
            "this verb needs the server, which a run reaches only if its token may delegate", err);
    return has_token ? 0
                     : own_run_refuse("no token: pass --token-file FILE or set WRIT_TOKEN", err);
}

int session_open(const struct arguments *arguments, enum fallback fallback, struct session *out,
                 struct error *err)
{
    if (client_open(possession_prove, &out->client, err) < 0)
        return -1;
    const char *file = arguments_text(arguments, "--token-file");
    const char *variable = getenv("WRIT_TOKEN");
    if (enclosing_run_exists() && require_way_out(out->client, file || variable, err) < 0)
        return -1;
    if (file) {
        out->source = document_name(file);
        return credential_from_file(file, &out->token, err);
    }
    if (variable) {
        out->source = "$WRIT_TOKEN";
        return credential_from_variable(variable, &out->token, err);
    }
    if (fallback == FALLBACK_NONE)
        return error_set(err, ERR_NO_TOKEN,
                         "no token: pass --token-file FILE or set WRIT_TOKEN\n"
                         "  `writ token mint ACTOR` prints one, and `writ run --as ACTOR` mints "
                         "one for a single run");
    out->is_fallback = !client_destination(out->client)->logged_in;
    out->source = out->is_fallback ? HOME_ADMIN_TOKEN : LOGIN_FILE;
    return credential_of_admin(out->client, fallback == FALLBACK_ADMIN, &out->token, err);
}

int session_refresh(struct session *session, struct error *err)
{
    char *fresh = NULL;
    if (!session->is_fallback)
        return 0;
    if (credential_of_admin(session->client, false, &fresh, err) < 0)
        return -1;
    secret_free(&session->token);
    session->token = fresh;
    return 0;
}

int session_call(struct session *session, struct client_request request, json_t **out,
                 struct error *err)
{
    request.bearer = session->token;
    return client_call(session->client, &request, out, err);
}

int session_get(struct session *session, const char *path, json_t **out, struct error *err)
{
    return session_call(session, (struct client_request){.method = "GET", .path = path}, out, err);
}

int session_post(struct session *session, const char *path, const json_t *body, json_t **out,
                 struct error *err)
{
    struct client_request request = {.method = "POST", .path = path, .body = body};
    return session_call(session, request, out, err);
}

void session_done(struct session *session)
{
    client_free(&session->client);
    secret_free(&session->token);
}
