#include "cli/policy/learning.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

#define PATIENCE_MS 600000

int learning_ask(const struct arguments *arguments, const char *path, json_t *body, json_t **out,
                 struct error *err)
{
    int64_t since_ms = clock_now_ms() - arguments_number(arguments, "--since", clock_now_ms());
    if (arguments_have(arguments, "--since") && since_ms > 0)
        json_put(body, "since", json_integer(since_ms / 1000));
    CLEANUP(session_done) struct session session = {0};
    struct client_request request = {
        .method = "POST", .path = path, .body = body, .timeout_ms = PATIENCE_MS};
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_call(&session, request, out, err) < 0)
        return -1;
    int64_t missed = output_number(*out, "missed");
    if (missed > 0)
        output_line(stderr,
                    "writ: warning: since it started, the server could not keep %" PRId64
                    " decision%s: too long, or too many at once",
                    missed, output_plural((size_t)missed));
    return 0;
}

static void print_changes(const json_t *changes)
{
    CLEANUP(table_done) struct table table = table_with_headings("ACTOR\tNOW\tTHEN\tDECISION");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        const char *kind = json_peek_text(change, "kind");
        CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(change, "resource"));
        table_add_member(&table, change, "actor");
        table_add_member(&table, change, "before");
        table_add_member(&table, change, "after");
        table_printf(&table,
                     strcmp(kind, "mint") == 0        ? "a mint that names %s:%s"
                     : strcmp(kind, "new_token") == 0 ? "%s %s (needs a new token)"
                                                      : "%s %s",
                     json_peek_text(change, "action"), resource ? resource : "");
    }
    if (json_array_size(changes) > 0)
        table_print(&table);
}

int learning_dry_run(const struct arguments *arguments, json_t *policy, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    if (learning_ask(arguments, "/v1/policy/replay", policy, &reply, err) < 0)
        return -1;
    int64_t version = output_number(reply, "version");
    if (arguments_number(arguments, "--if-version", version) != version)
        return error_set(err, ERR_STALE,
                         "the policy is now version %" PRId64
                         "; see what changed with `writ policy history`",
                         version);
    if (output_json(arguments, reply))
        return STATUS_DONE;

    const json_t *changes = json_object_get(reply, "changes");
    int64_t decisions = output_number(reply, "decisions");
    int64_t changed = output_number(reply, "changed");
    print_changes(changes);
    printf("%" PRId64 " of %" PRId64 " recent decision%s would change", changed, decisions,
           output_plural((size_t)decisions));
    if (changed > (int64_t)json_array_size(changes))
        printf(", and the first %zu are shown", json_array_size(changes));
    puts(". Nothing was applied.");
    return STATUS_DONE;
}
