#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"
#include "cli/token/mint.h"

static const struct flag flags[] = {
    {"--ttl", FLAG_DURATION, "TIME", "how long the session lasts; default: 1h"},
    {"--port", FLAG_NUMBER, "PORT", "the loopback port, as for an SSH tunnel; default: any"},
    {0},
};

static int ask_for_link(const struct arguments *arguments, struct session *session, json_t **out,
                        struct error *err)
{
    bool on_socket = client_server(session->client)->transport == TRANSPORT_UNIX;
    CLEANUP(json_free) json_t *body = json_pack("{sb}", "listen", on_socket);
    if (arguments_have(arguments, "--ttl"))
        mint_request_set_ttl(body, arguments_number(arguments, "--ttl", 0));
    if (arguments_have(arguments, "--port")) {
        if (!on_socket)
            return error_set(err, ERR_USAGE, "the console is on %s; leave out --port",
                             client_url(session->client));
        json_put(body, "port", json_integer(arguments_number(arguments, "--port", 0)));
    }
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_post(session, "/v1/console/links", body, &reply, err) < 0)
        return -1;
    const char *server =
        on_socket ? json_peek_text(reply, "server") : client_server(session->client)->url;
    CLEANUP(secret_free)
    char *url = xasprintf("%s/console/#code=%s", server, json_peek_text(reply, "code"));
    *out = json_pack("{so sI}", "url", json_bytes(url), "expires_at",
                     (json_int_t)output_number(reply, "expires_at"));
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *link = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        ask_for_link(arguments, &session, &link, err) < 0)
        return -1;
    if (output_json(arguments, link))
        return STATUS_DONE;
    fputs("Open this link in a browser. It signs you in once, within five minutes.\n", stderr);
    output_line(stdout, "%s", json_peek_text(link, "url"));
    return STATUS_DONE;
}

const struct verb verb_console = {
    .name = "console",
    .summary = "Print a one-time link that signs you in to the web console",
    .details = "A server that has only its socket starts to listen on loopback as well.\n",
    .examples = "writ console\n"
                "writ console --port 8470 --ttl 8h\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
