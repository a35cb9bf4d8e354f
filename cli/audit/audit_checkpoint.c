#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *body = json_object();
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_post(&session, "/v1/audit/checkpoint", body, &reply, err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        output_line(stdout, "%s", json_peek_text(reply, "checkpoint"));
    return STATUS_DONE;
}

const struct verb verb_audit_checkpoint = {
    .name = "audit checkpoint",
    .summary = "Print a signed mark of all that the audit log holds now",
    .details =
        "Keep it where the server's user cannot write. With it, `writ audit verify` finds a\n"
        "log that was cut short or rewritten whole.\n",
    .examples = "writ audit checkpoint > audit.checkpoint\n",
    .run = run,
};
