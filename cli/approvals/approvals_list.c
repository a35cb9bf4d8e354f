#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "executor/frontend/approval_prompt.h"

static const struct flag flags[] = {
    {"--standing", FLAG_SWITCH, NULL, "those given for a token or for always"},
    {0},
};

static void print_approval(const json_t *approval, bool first)
{
    CLEANUP(buf_done) struct buf text = {0};
    approval_describe(&text, approval);
    if (strcmp(json_peek_text(approval, "state"), "pending") == 0) {
        buf_add_text(&text, "  expires    in ");
        duration_format(&text, output_number(approval, "expires_at") - clock_now_s());
        buf_add_text(&text, json_is_true(json_object_get(approval, "may_approve"))
                                ? "\n"
                                : "; this token may not approve it\n");
    } else {
        buf_add_text(&text, "  ");
        approval_describe_answer(&text, approval);
    }
    text_print(stdout, "%s%s", first ? "" : "\n", buf_text(&text));
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool standing = arguments_have(arguments, "--standing");
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *approvals = json_array();
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_approvals(&session, standing, approvals, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *document = json_pack("{s:O}", "approvals", approvals);
    if (output_json(arguments, document))
        return STATUS_DONE;

    for (size_t i = 0; i < json_array_size(approvals); i++)
        print_approval(json_array_get(approvals, i), i == 0);
    if (json_array_size(approvals) == 0)
        puts(standing ? "No approval stands." : "Nothing waits for approval.");
    return STATUS_DONE;
}

const struct verb verb_approvals_list = {
    .name = "approvals list",
    .summary = "List the asks that wait for an answer",
    .details = "A token sees its own and its descendants'; an admin sees all.\n",
    .examples = "writ approvals list\n"
                "writ approvals list --standing --json\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
