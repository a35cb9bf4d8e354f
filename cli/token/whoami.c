#include "cli/kit/output.h"
#include "cli/kit/own_run.h"
#include "cli/kit/session.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"
#include "cli/token/token_check.h"

static const struct flag flags[] = {
    {"--connection", FLAG_SWITCH, NULL, "print, as JSON, what a program needs to call the API"},
    {0},
};

static int ask_server(const struct arguments *arguments, json_t **token, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/whoami", token, err) < 0)
        return -1;
    json_put(*token, "credential", json_bytes(session.source));
    json_put(*token, "server", json_bytes(client_server(session.client)->url));
    return 0;
}

static int show_connection(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *token = NULL;
    CLEANUP(json_free) json_t *fields = json_object();
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/whoami", &token, err) < 0 ||
        token_check_fields(session.token, fields, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *connection = json_object();
    json_put(connection, "id", json_bytes(json_peek_text(token, "id")));
    json_put(connection, "server", json_bytes(client_server(session.client)->url));
    json_put(connection, "ca", json_bytes(client_destination(session.client)->authorities));
    json_put(connection, "check", TAKE(fields));
    output_document(connection);
    return STATUS_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments_have(arguments, "--connection"))
        return show_connection(arguments, err);
    CLEANUP(json_free) json_t *token = NULL;
    if (own_run_inquire(arguments, "whoami", NULL, &token, err) < 0 ||
        (!token && ask_server(arguments, &token, err) < 0))
        return -1;
    if (output_json(arguments, token))
        return STATUS_DONE;

    CLEANUP(table_done) struct table table = {.columns = 2};
    show_token(&table, token);
    show_member(&table, "credential", token, "credential");
    show_member(&table, "server", token, "server");
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_whoami = {
    .name = "whoami",
    .summary = "Show the credential in use, and its rights",
    .details = "Inside a run, that is the run's own token.\n",
    .examples = "writ whoami\n"
                "writ whoami --token-file web.jwt --json\n",
    .syntax = {"", 0, 0, .flags = {flags}},
    .run = run,
};
