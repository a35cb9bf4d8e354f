#include <inttypes.h>

#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/policy/policies.h"

static const struct flag flags[] = {
    {"--if-version", FLAG_NUMBER, "N", "refuse if someone has changed the policy since version N"},
    {0},
};

struct rollback {
    struct session *session;
    int64_t target; /* 0 for the version before the current one */
    bool attempted;
};

static int restore(void *context, json_t *document, struct buf *note, struct error *err)
{
    struct rollback *rollback = context;
    int64_t target = rollback->target ? rollback->target : output_number(document, "version") - 1;
    if (rollback->attempted)
        return error_set(err, ERR_CONFLICT,
                         "someone has just changed the policy, and this would undo that too; see "
                         "`writ policy history` and try again");
    if (target == 0)
        return error_set(err, ERR_NOT_FOUND, "this is the policy's first version");
    rollback->attempted = true;

    CLEANUP(loaded_policy_done) struct loaded_policy old = {0};
    if (policies_fetch(rollback->session, target, &old, err) < 0)
        return -1;
    json_object_update(document, old.document.root);
    buf_printf(note, "rolled back to version %" PRId64, target);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    struct rollback rollback = {.session = &session};
    if (arguments->operands.count > 0 &&
        !policies_version(arguments->operands.items[0], &rollback.target))
        return error_set(err, ERR_USAGE,
                         "expected a version from `writ policy history`, not \"%s\"",
                         arguments->operands.items[0]);
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0)
        return -1;
    return policies_change(&session, arguments, (struct policy_change){restore, &rollback}, err);
}

const struct verb verb_policy_rollback = {
    .name = "policy rollback",
    .summary = "Make an earlier policy the newest version",
    .details = "Without VERSION it undoes the last change. The history loses nothing.\n",
    .examples = "writ policy rollback 3\n",
    .syntax = {"[VERSION]", 0, 1, .flags = {flags}},
    .run = run,
};
