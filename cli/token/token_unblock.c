#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"
#include "policy/pattern/name.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const char *actor = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(string_free) char *path = xasprintf("/v1/blocks/%s", actor);
    CLEANUP(json_free) json_t *reply = NULL;
    if (name_check_actor(actor, err) < 0 ||
        session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_call(&session, (struct client_request){"DELETE", .path = path}, &reply, err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        output_line(stdout, "Tokens can be minted for %s again. Its revoked ones stay dead.",
                    actor);
    return STATUS_DONE;
}

const struct verb verb_token_unblock = {
    .name = "token unblock",
    .summary = "Lift the block that `writ token revoke --block` put on an actor",
    .examples = "writ token unblock web\n",
    .syntax = {"ACTOR", 1, .max_operands = 1},
    .run = run,
};
