#include <signal.h>

#include "cli/mint.h"
#include "cli/output.h"
#include "cli/show.h"
#include "cli/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(json_free)
    json_t *request = mint_request_from_flags(arguments, arguments->operands.items[0]);
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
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
    .syntax = {"ACTOR", 1, 1, .flags = {mint_flags}},
    .run = run,
};
