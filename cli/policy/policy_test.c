#include <inttypes.h>

#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"
#include "policy/tools/expectations.h"

static const struct flag flags[] = {
    {"--policy", FLAG_TEXT, "FILE", "test this file, with no server, and not the live policy"},
    {"--managed-policy", FLAG_TEXT, "FILE", "the managed policy above it"},
    {0},
};

static void print(const json_t *outcome)
{
    const json_t *failures = json_object_get(outcome, "failures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        output_line(stdout, "test %" PRId64 ": %s \"%s\" for %s: expected %s, got %s",
                    output_number(failure, "test"), json_peek_text(failure, "action"),
                    json_peek_text(failure, "resource"), json_peek_text(failure, "actor"),
                    json_peek_text(failure, "expect"), json_peek_text(failure, "decision"));
        output_line(stdout, "  %s", json_peek_text(failure, "reason"));
    }
    printf("%" PRId64 " passed, %zu failed.\n", output_number(outcome, "passed"),
           json_array_size(failures));
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(document_done) struct document tests = {0};
    CLEANUP(loaded_policy_done) struct loaded_policy loaded = {0};
    if (document_open(arguments->operands.items[0], POLICY_FILE_MAX_BYTES, &tests, err) < 0 ||
        policies_open(arguments, arguments_text(arguments, "--policy"), &loaded, err) < 0)
        return -1;

    CLEANUP(json_free) json_t *outcome = NULL;
    if (expectations_run(tests.root, loaded.policy, &outcome, err) < 0)
        return document_blame(&tests, err);
    if (!output_json(arguments, outcome))
        print(outcome);
    return json_array_size(json_object_get(outcome, "failures")) > 0 ? STATUS_REFUSED : STATUS_DONE;
}

const struct verb verb_policy_test = {
    .name = "policy test",
    .summary = "Check the policy against a file of expected decisions",
    .details =
        "It exits 1 if any differs. FILE is JSON, and \"resource\" may be a list:\n"
        "  {\"tests\": [{\"actor\": \"web\", \"action\": \"exec\", \"resource\": \"git push\",\n"
        "              \"expect\": \"deny\"}]}\n",
    .examples = "writ policy test expected.json --policy policy.json\n",
    .syntax = {"FILE", 1, 1, .flags = {flags}},
    .run = run,
};
