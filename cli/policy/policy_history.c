#include <inttypes.h>

#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--limit", FLAG_NUMBER, "N", "only the newest N"},
    {0},
};

static int fetch(struct session *session, int64_t limit, json_t *versions, struct error *err)
{
    for (int64_t after = INT64_MAX; after > 0 && (int64_t)json_array_size(versions) < limit;) {
        CLEANUP(json_free) json_t *page = NULL;
        CLEANUP(string_free)
        char *path = xasprintf("/v1/policy/versions?after=%" PRId64 "&limit=%" PRId64, after,
                               limit - (int64_t)json_array_size(versions));
        if (session_get(session, path, &page, err) < 0)
            return -1;
        json_array_extend(versions, json_object_get(page, "versions"));
        after = output_number(page, "next");
    }
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    json_t *versions = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{so}", "versions", versions);
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        fetch(&session, arguments_number(arguments, "--limit", INT32_MAX), versions, err) < 0)
        return -1;
    if (output_json(arguments, document))
        return STATUS_DONE;

    CLEANUP(table_done) struct table table = table_with_headings("VERSION\tWHEN\tBY\tCHANGE");
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        table_add_member(&table, version, "version");
        table_add_time(&table, output_number(version, "at"));
        table_add_member(&table, version, "actor");
        table_add_member(&table, version, "note");
    }
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_policy_history = {
    .name = "policy history",
    .summary = "List the policy's versions, newest first",
    .examples = "writ policy history --limit 10\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
