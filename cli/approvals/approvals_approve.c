#include "cli/approvals/approvals.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--scope", FLAG_TEXT, "SCOPE", "once (the default), token or always"},
    {"--reason", FLAG_TEXT, "TEXT", "for the asker and the audit log"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    return approvals_run_answer(arguments, "approve", err);
}

const struct verb verb_approvals_approve = {
    .name = "approvals approve",
    .summary = "Allow what a token has asked for",
    .details =
        "It is for an admin, or for an ancestor of the asker that is allowed the thing\n"
        "outright. \"always\" holds for the actor in that repository, until it is withdrawn.\n"
        "An ask for a right takes no --scope: it is granted, as by `writ token grant`.\n",
    .examples = "writ approvals approve 3f9c\n"
                "writ approvals approve 3f9c --scope always --token-file lead.jwt\n",
    .syntax = {"ID", 1, 1, .flags = {flags}},
    .run = run,
};
