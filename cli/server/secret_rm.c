#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"
#include "policy/pattern/name.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(string_free) char *path = xasprintf("/v1/secrets/%s", name);
    CLEANUP(json_free) json_t *reply = NULL;
    if (name_check_secret(name, err) < 0 ||
        session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_call(&session, (struct client_request){"DELETE", .path = path}, &reply, err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        output_line(stdout, "Removed the secret %s.", name);
    return STATUS_DONE;
}

const struct verb verb_secret_rm = {
    .name = "secret rm",
    .summary = "Remove a secret, and cut the requests that use it",
    .examples = "writ secret rm openai\n",
    .syntax = {"NAME", 1, .max_operands = 1},
    .run = run,
};
