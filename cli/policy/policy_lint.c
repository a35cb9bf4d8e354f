#include <inttypes.h>

#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"
#include "policy/decide/chain.h"
#include "policy/tools/lint.h"

static const struct flag flags[] = {
    {"--managed-policy", FLAG_TEXT, "FILE", "the managed policy above it"},
    {0},
};

static void print(const json_t *result)
{
    const json_t *findings = json_object_get(result, "findings");
    size_t count = json_array_size(findings);
    for (size_t i = 0; i < count; i++) {
        const json_t *finding = json_array_get(findings, i);
        output_line(stdout, "rule %" PRId64 ": %s", output_number(finding, "rule"),
                    json_peek_text(finding, "message"));
    }
    printf("%zu finding%s.\n", count, output_plural(count));
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->operands.count > 0 ? arguments->operands.items[0] : NULL;
    CLEANUP(loaded_policy_done) struct loaded_policy loaded = {0};
    if (policies_open(arguments, path, &loaded, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *result = lint_policy(loaded.policy, LINT_STEPS);
    if (!output_json(arguments, result))
        print(result);

    const json_t *warnings = json_object_get(result, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        output_line(stderr, "writ: warning: rule %" PRId64 ": %s", output_number(warning, "rule"),
                    json_peek_text(warning, "message"));
    }
    struct error lockout;
    if (chain_check_admin(loaded.policy, &lockout) < 0)
        output_line(stderr, "writ: warning: %s", lockout.message);
    if (!json_is_true(json_object_get(result, "complete")))
        fputs("writ: warning: some patterns took too many steps to compare, so there may be more\n",
              stderr);
    return json_array_size(json_object_get(result, "findings")) > 0 ? STATUS_REFUSED : STATUS_DONE;
}

const struct verb verb_policy_lint = {
    .name = "policy lint",
    .summary = "Find rules that are shadowed, redundant or unreachable",
    .details =
        "It reads FILE, with no server, or else the live policy. It exits 1 if it finds any.\n",
    .examples = "writ policy lint policy.json\n",
    .syntax = {"[FILE]", 0, 1, .flags = {flags}},
    .run = run,
};
