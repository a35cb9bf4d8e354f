#include "cli/approvals/approvals.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--reason", FLAG_TEXT, "TEXT", "for the asker and the audit log"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    return approvals_run_answer(arguments, "withdraw", err);
}

const struct verb verb_approvals_withdraw = {
    .name = "approvals withdraw",
    .summary = "Take back an approval, or an ask",
    .details = "Runs that it has already admitted go on; `writ kill` ends them.\n",
    .examples = "writ approvals list --standing\n"
                "writ approvals withdraw 3f9c\n",
    .syntax = {"ID", 1, 1, .flags = {flags}},
    .run = run,
};
