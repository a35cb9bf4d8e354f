#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"

static void show_confinement(struct table *table, const json_t *server)
{
    const json_t *names = json_object_get(server, "confinement");
    table_add(table, "confined by");
    if (json_array_size(names) > 1) {
        table_add_member(table, server, "confinement");
        return;
    }
    const char *name = json_string_value(json_array_get(names, 0));
    CLEANUP(string_free) char *alone = name ? xasprintf("%s alone; its log says why", name) : NULL;
    table_add(table, alone ? alone : "nothing");
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *server = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/server", &server, err) < 0)
        return -1;
    json_put(server, "url", json_bytes(client_server(session.client)->url));
    if (output_json(arguments, server))
        return STATUS_DONE;

    static const char *const plain[] = {"url", "listen", "version", "issuer", "pid"};
    CLEANUP(table_done) struct table table = {.columns = 2};
    for (size_t i = 0; i < COUNT(plain); i++)
        show_member(&table, plain[i], server, plain[i]);
    show_time(&table, "started", server, "started_at");
    show_confinement(&table, server);
    show_member(&table, "policy version", server, "policy_version");
    show_member(&table, "managed policy", server, "managed_policy");
    show_member(&table, "live tokens", server, "live_tokens");
    show_member(&table, "live runs", server, "live_runs");
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_server_info = {
    .name = "server info",
    .summary = "Describe the server, starting it if none runs",
    .examples = "writ server info\n",
    .run = run,
};
