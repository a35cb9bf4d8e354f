#include <stdio.h>

#include "cli/session.h"
#include "cli/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *policy = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/policy", &policy, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf text = {0};
    json_write_pretty(&text, policy);
    fputs(buf_text(&text), stdout);
    return STATUS_DONE;
}

const struct verb verb_policy_show = {
    .name = "policy show",
    .summary = "Print the policy, as JSON that `policy apply` takes",
    .examples = "writ policy show > policy.json\n",
    .run = run,
};
