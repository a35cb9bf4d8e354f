#include <inttypes.h>

#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"

static const struct flag flags[] = {
    {"--managed", FLAG_SWITCH, NULL, "the managed policy instead"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    bool managed = arguments_have(arguments, "--managed");
    int64_t version = 0;
    if (arguments->operands.count > 0 &&
        (managed || !policies_version(arguments->operands.items[0], &version)))
        return error_set(err, ERR_USAGE,
                         "expected a version from `writ policy history`, or --managed");

    CLEANUP(string_free)
    char *path = version ? xasprintf("/v1/policy/versions/%" PRId64, version)
                         : xstrdup(managed ? "/v1/policy/managed" : "/v1/policy");
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *policy = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, path, &policy, err) < 0)
        return -1;
    output_document(policy);
    return STATUS_DONE;
}

const struct verb verb_policy_show = {
    .name = "policy show",
    .summary = "Print the policy, as JSON that `policy apply` takes",
    .examples = "writ policy show > policy.json\n",
    .syntax = {"[VERSION]", 0, 1, .flags = {flags}},
    .run = run,
};
