#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/learning.h"
#include "cli/policy/policies.h"

static const struct flag flags[] = {
    {"--if-version", FLAG_NUMBER, "N", "refuse if someone has changed it since version N"},
    {"--dry-run", FLAG_SWITCH, NULL, "change nothing, and list the decisions that would change"},
    LEARNING_SINCE_FLAG,
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(loaded_policy_done) struct loaded_policy loaded = {0};
    if (policies_read(path, &loaded, err) < 0)
        return -1;
    json_t *policy = loaded.document.root;
    if (arguments_have(arguments, "--dry-run"))
        return learning_dry_run(arguments, policy, err);
    if (arguments_have(arguments, "--since"))
        return error_set(err, ERR_USAGE, "--since goes with --dry-run; nothing was applied");
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0)
        return -1;
    CLEANUP(string_free) char *note = xasprintf("applied %s", path_name(document_name(path)));
    json_put(policy, "note", json_bytes(note));

    int64_t version = arguments_number(arguments, "--if-version", -1);
    CLEANUP(string_free) char *tag = version < 0 ? NULL : xasprintf("\"%" PRId64 "\"", version);
    struct client_request request = {
        .method = "PUT", .path = "/v1/policy", .body = policy, .if_match = tag};
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_call(&session, request, &reply, err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        printf("Applied policy version %" PRId64 ".\n", output_number(reply, "version"));
    return STATUS_DONE;
}

const struct verb verb_policy_apply = {
    .name = "policy apply",
    .summary = "Replace the policy",
    .details =
        "It binds every token at once. FILE is JSON, which may have comments; - is standard\n"
        "input.\n",
    .examples = "writ policy show > policy.json && $EDITOR policy.json\n"
                "writ policy apply policy.json --dry-run\n"
                "writ policy apply policy.json --if-version 1\n",
    .syntax = {"FILE", 1, 1, .flags = {flags}},
    .run = run,
};
