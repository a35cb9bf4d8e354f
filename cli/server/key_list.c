#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/keys", &reply, err) < 0)
        return -1;
    if (output_json(arguments, reply))
        return STATUS_DONE;

    const json_t *keys = json_object_get(reply, "keys");
    CLEANUP(table_done)
    struct table table = table_with_headings("ID\tSTATE\tCREATED\tLIVE TOKENS\tREASON");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        table_add_member(&table, key, "id");
        table_add_member(&table, key, "state");
        table_add_time(&table, output_number(key, "created_at"));
        table_add_member(&table, key, "live_tokens");
        table_add_member(&table, key, "reason");
    }
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_key_list = {
    .name = "key list",
    .summary = "List the signing keys",
    .details = "LIVE TOKENS counts those that revoking the key would end.\n",
    .examples = "writ key list\n",
    .run = run,
};
