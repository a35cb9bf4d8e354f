#include "cli/approvals/approvals.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--reason", FLAG_TEXT, "TEXT", "for the asker and the audit log"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    return approvals_run_answer(arguments, "deny", err);
}

const struct verb verb_approvals_deny = {
    .name = "approvals deny",
    .summary = "Refuse what a token has asked for",
    .details = "The asker is told the reason. The start of an id is enough.\n",
    .examples = "writ approvals deny 3f9c --reason 'open a pull request instead'\n",
    .syntax = {"ID", 1, 1, .flags = {flags}},
    .run = run,
};
