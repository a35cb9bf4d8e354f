#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *token = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_call(&session, COLLECTION_TOKENS, id, NULL, NULL, &token, err) < 0)
        return -1;
    if (output_json(arguments, token))
        return STATUS_DONE;

    CLEANUP(table_done) struct table table = {.columns = 2};
    show_token(&table, token);
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_token_show = {
    .name = "token show",
    .summary = "Show a token's rights, lineage and budgets",
    .details = "The start of an id is enough. `writ whoami` shows the token that a file holds.\n",
    .examples = "writ token show 3f9a61\n",
    .syntax = {"ID", 1, .max_operands = 1},
    .run = run,
};
