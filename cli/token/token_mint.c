#include <signal.h>

#include "cli/kit/output.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"
#include "cli/token/mint.h"

/* For a token that will be used on another machine. */
static const struct flag flags[] = {
    {"--any-repo", FLAG_SWITCH, NULL, "leave the repository for its runs and children to choose"},
    {"--home", FLAG_TEXT, "DIR", "what ~ means for it; default: the parent's, else yours"},
    {0},
};

static int place_elsewhere(const struct arguments *arguments, json_t *request, struct error *err)
{
    if (arguments_have(arguments, "--home"))
        json_put(request, "home", json_bytes(arguments_text(arguments, "--home")));
    if (!arguments_have(arguments, "--any-repo"))
        return 0;
    if (arguments_have(arguments, "--repo"))
        return error_set(err, ERR_USAGE, "give --repo or --any-repo, not both");
    json_put(request, "repo", json_null());
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(json_free)
    json_t *request = mint_request_from_flags(arguments, arguments->operands.items[0]);
    if (place_elsewhere(arguments, request, err) < 0 ||
        session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        mint_token(&session, request, &minted, err) < 0)
        return -1;

    /* A token that nobody received would still own its paths. */
    signal(SIGPIPE, SIG_IGN);
    show_signed_token(arguments, minted);
    if (output_flush(err) == 0)
        return STATUS_DONE;
    mint_withdraw(&session, minted, "it could not be written");
    return -1;
}

const struct verb verb_token_mint = {
    .name = "token mint",
    .summary = "Print a new token for an actor",
    .details = "With a credential it is that token's child, and never has more than its parent.\n"
               "A right is ACTION:RESOURCE, where the resource is a pattern.\n",
    .examples = "writ token mint lead --allow 'delegate:*' --ttl 2h > lead.jwt\n"
                "writ token mint web --token-file lead.jwt --worktree web --own 'src/web/**'\n",
    .syntax = {"ACTOR", 1, 1, .flags = {mint_flags, flags}},
    .run = run,
};
