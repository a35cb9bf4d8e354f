#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/kit/credential.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "client/login.h"
#include "executor/lease/possession.h"

static const struct flag flags[] = {
    {"--ca-file", FLAG_TEXT, "FILE", "trust these authorities for it, in place of the system's"},
    {0},
};

static int read_token(const struct arguments *arguments, char **out, struct error *err)
{
    const char *file = arguments_text(arguments, "--token-file");
    if (!file && getenv("WRIT_TOKEN"))
        return credential_from_variable(getenv("WRIT_TOKEN"), out, err);
    if (file || !isatty(STDIN_FILENO))
        return credential_from_file(file ? file : "-", out, err);
    return credential_from_terminal(out, err);
}

static void warn(const json_t *bearer, const struct destination *destination)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(string_free) char *claimed = json_to_bytes(json_object_get(bearer, "home"));
    if (claimed && home_of_user(&home, &ignored) == 0 && strcmp(home, claimed) != 0)
        text_print(stderr,
                   "writ: warning: the token is for the home %s, so no rule about ~ covers yours\n"
                   "  ask for one that was minted with --home %s\n",
                   claimed, home);
    if (getenv("WRIT_URL") && !destination->pinned)
        text_print(stderr, "writ: warning: WRIT_URL is set, and goes before this login\n");
    if (getenv("WRIT_TOKEN"))
        text_print(stderr, "writ: warning: WRIT_TOKEN is set, and goes before this login\n");
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *urls = arguments->operands.count ? arguments->operands.items[0] : NULL;
    CLEANUP(destination_done) struct destination destination = {0};
    if (destination_load(urls, arguments_text(arguments, "--ca-file"), &destination, err) < 0)
        return -1;
    if (!urls && destination.servers[0].transport == TRANSPORT_UNIX && !destination.pinned)
        return error_set(err, ERR_USAGE, "expected URL: writ login https://HOST:PORT");

    CLEANUP(client_free) struct client *client = client_new(&destination, possession_prove);
    CLEANUP(secret_free) char *token = NULL;
    if (client_connect(client, err) < 0 || read_token(arguments, &token, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *bearer = NULL;
    struct client_request request = {"GET", "/v1/whoami", .bearer = token};
    struct login login = {destination.urls, destination.pinned ? NULL : destination.authorities,
                          token};
    if (client_call(client, &request, &bearer, err) < 0 || login_save(&login, err) < 0)
        return -1;

    warn(bearer, &destination);
    json_put(bearer, "server", json_bytes(destination.urls));
    CLEANUP(buf_done) struct buf expiry = {0};
    time_format(&expiry, output_number(bearer, "expires_at"));
    if (!output_json(arguments, bearer))
        output_line(stdout, "Logged in to %s as %s, until %s.", destination.urls,
                    json_peek_text(bearer, "actor"), buf_text(&expiry));
    return STATUS_DONE;
}

const struct verb verb_login = {
    .name = "login",
    .summary = "Use a team's server from now on, with a token from its admin",
    .details =
        "The token comes from --token-file, $WRIT_TOKEN or standard input, and takes the place\n"
        "of admin.token. URL may be several, parted by commas. It may be left out on a\n"
        "machine that is pinned or logged in.\n",
    .examples = "writ login https://writ.example.com:8470\n"
                "writ login https://writ.example.com:8470 --ca-file ca.pem --token-file me.jwt\n",
    .syntax = {"[URL]", 0, 1, .flags = {flags}},
    .host_only = true,
    .run = run,
};
