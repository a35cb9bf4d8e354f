#include "cli/kit/lookup.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"
#include "cli/token/mint.h"

static const struct flag flags[] = {
    {"--ttl", FLAG_DURATION, "TIME", "its lifetime from now; default: 1h"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free) json_t *body = json_object();
    if (arguments_have(arguments, "--ttl"))
        mint_request_set_ttl(body, arguments_number(arguments, "--ttl", 0));
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_call(&session, COLLECTION_TOKENS, id, "renew", body, &reply, err) < 0)
        return -1;
    show_signed_token(arguments, reply);
    return STATUS_DONE;
}

const struct verb verb_token_renew = {
    .name = "token renew",
    .summary = "Set a live token's lifetime from now, and print it signed anew",
    .details =
        "For an ancestor or an admin. Live runs follow. After the old expiry, new runs need\n"
        "the printed token.\n",
    .examples = "writ token renew 3f9a61 --ttl 2h --token-file lead.jwt > web.jwt\n",
    .syntax = {"ID", 1, 1, .flags = {flags}},
    .run = run,
};
