#include <string.h>

#include "base/clock.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--actor", FLAG_TEXT, "NAME", "only this actor's"},
    {"--all", FLAG_SWITCH, NULL, "expired and revoked ones too"},
    {0},
};

static void add_row(struct table *table, const json_t *token)
{
    table_add_member(table, token, "id");
    table_add_member(table, token, "actor");
    table_add_member(table, token, "parent");
    table_add_member(table, token, "state");
    if (strcmp(json_peek_text(token, "state"), "live") == 0)
        table_add_duration(table, output_number(token, "expires_at") - clock_now_s());
    else
        table_add(table, NULL);
    table_add_member(table, token, "own");
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *tokens = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_tokens(&session, arguments_text(arguments, "--actor"),
                      arguments_have(arguments, "--all"), &tokens, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *document = json_pack("{s:O}", "tokens", tokens);
    if (output_json(arguments, document))
        return STATUS_DONE;

    CLEANUP(table_done)
    struct table table = table_with_headings("ID\tACTOR\tPARENT\tSTATE\tEXPIRES\tOWNS");
    for (size_t i = 0; i < json_array_size(tokens); i++)
        add_row(&table, json_array_get(tokens, i));
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_token_list = {
    .name = "token list",
    .summary = "List live tokens",
    .details = "A token sees itself and its descendants; an admin sees all.\n",
    .examples = "writ token list\n"
                "writ token list --all --actor web --json\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
