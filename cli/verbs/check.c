#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(json_free) json_t *body = json_object();
    json_put(body, "action", json_bytes(arguments->operands.items[0]));
    json_put(body, "resource", json_bytes(arguments->operands.items[1]));
    if (session_open(arguments, FALLBACK_NONE, &session, err) < 0 ||
        session_post(&session, "/v1/check", body, &reply, err) < 0)
        return -1;

    const char *decision = json_peek_text(reply, "decision");
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(reply, "reason"));
    if (!output_json(arguments, reply))
        text_print(stdout, "%s\n  %s\n", decision, reason ? reason : "");
    if (strcmp(decision, "allow") == 0)
        return STATUS_DONE;
    return strcmp(decision, "ask") == 0 ? STATUS_NEEDS_APPROVAL : STATUS_REFUSED;
}

const struct verb verb_check = {
    .name = "check",
    .summary = "Ask whether a token may do something, and which rule says so",
    .details = "It exits 0 for allow, 1 for deny and 4 for ask. A relative path is taken from the\n"
               "worktree's root, wherever you are.\n",
    .examples = "writ check exec 'git push origin main' --token-file web.jwt\n"
                "writ check commit src/web/app.js --token-file web.jwt\n",
    .syntax = {"ACTION RESOURCE", 2, 2},
    .run = run,
};
