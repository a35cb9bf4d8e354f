#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/blocks", &reply, err) < 0)
        return -1;
    if (output_json(arguments, reply))
        return STATUS_DONE;

    const json_t *blocks = json_object_get(reply, "blocks");
    CLEANUP(table_done) struct table table = table_with_headings("ACTOR\tSINCE\tBY\tREASON");
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const json_t *block = json_array_get(blocks, i);
        table_add_member(&table, block, "actor");
        table_add_time(&table, output_number(block, "at"));
        table_add_member(&table, block, "by");
        table_add_member(&table, block, "reason");
    }
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_token_blocks = {
    .name = "token blocks",
    .summary = "List the actors for which no token may be minted",
    .examples = "writ token blocks\n",
    .run = run,
};
