#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *body = json_object();
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_post(&session, "/v1/keys/rotate", body, &reply, err) < 0)
        return -1;
    if (output_json(arguments, reply))
        return STATUS_DONE;
    output_line(stdout, "The key %s signs from now on.", json_peek_text(reply, "id"));
    output_line(stdout, "What %s signed stays valid.", json_peek_text(reply, "retired"));
    return STATUS_DONE;
}

const struct verb verb_key_rotate = {
    .name = "key rotate",
    .summary = "Sign with a new key from now on",
    .details = "Old tokens work until they expire, and old receipts still verify.\n"
               "For a key that may have leaked, use `writ key revoke`.\n",
    .examples = "writ key rotate\n",
    .run = run,
};
