#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/secrets", &reply, err) < 0)
        return -1;
    if (output_json(arguments, reply))
        return STATUS_DONE;

    const json_t *secrets = json_object_get(reply, "secrets");
    CLEANUP(table_done) struct table table = table_with_headings("NAME\tURL\tHEADER\tSET\tBY\tFOR");
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        table_add_member(&table, secret, "name");
        table_add_member(&table, secret, "url");
        table_add_member(&table, secret, "header");
        table_add_time(&table, output_number(secret, "set_at"));
        table_add_member(&table, secret, "set_by");
        table_add(&table, json_is_true(json_object_get(secret, "git")) ? "git" : "API");
    }
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_secret_list = {
    .name = "secret list",
    .summary = "List the secrets, without their keys",
    .examples = "writ secret list\n",
    .run = run,
};
