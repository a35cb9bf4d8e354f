#include "cli/kit/lookup.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"
#include "cli/token/mint_warnings.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands.items[0];
    struct strings rights = {arguments->operands.items + 1, arguments->operands.count - 1};
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free) json_t *body = json_pack("{s:o}", "allow", json_from_strings(&rights));
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_call(&session, COLLECTION_TOKENS, id, "grant", body, &reply, err) < 0)
        return -1;
    mint_warnings_show(body, reply);
    show_signed_token(arguments, reply);
    return STATUS_DONE;
}

const struct verb verb_token_grant = {
    .name = "token grant",
    .summary = "Add rights to a live token, and print it signed anew",
    .details = "For an ancestor or an admin, within the parent's rights. Live runs follow, except\n"
               "that a path to read, or one outside the worktree, needs a new run.\n",
    .examples = "writ token grant 3f9a61 'commit:docs/**' --token-file lead.jwt > web.jwt\n",
    .syntax = {"ID RIGHT...", 2, .max_operands = OPERANDS_UNLIMITED},
    .run = run,
};
