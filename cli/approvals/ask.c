#include "client/ask.h"
#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/own_run.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"

static const struct flag flags[] = {
    {"--reason", FLAG_TEXT, "TEXT", "why it is needed, for whoever answers"},
    {"--timeout", FLAG_DURATION, "TIME",
     "how long to wait; default: 5m, or the run's --ask-timeout"},
    {0},
};

static int ask_server(const struct arguments *arguments, json_t *question, json_t **out,
                      struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    if (session_open(arguments, FALLBACK_NONE, &session, err) < 0)
        return -1;
    CLEANUP(ask_done) struct client_ask ask = {.client = session.client, .bearer = session.token};
    if (ask_begin(&ask, question, err) < 0)
        return -1;
    bool waited = ask.waiting;
    if (waited)
        text_print(stderr, "writ: waiting for an admin or an ancestor: writ approvals approve %s\n",
                   json_peek_text(ask.approval, "id"));
    if (ask_wait(&ask, err) < 0)
        return -1;
    *out = json_pack("{s:b, s:b}", "already_held", !waited, "needs_new_run", false);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *right = arguments->operands.items[0];
    int64_t timeout_ms = arguments_number(arguments, "--timeout", 0);
    if (timeout_ms > ASK_TIMEOUT_MAX_MS)
        return error_set(err, ERR_USAGE, "--timeout may be at most 1d");
    CLEANUP(json_free)
    json_t *question = json_pack("{s:o, s:o}", "right", json_bytes(right), "justification",
                                 json_bytes(arguments_text(arguments, "--reason")));
    ask_set_timeout(question, timeout_ms);

    CLEANUP(json_free) json_t *reply = NULL;
    if (own_run_inquire(arguments, "ask", question, &reply, err) < 0 ||
        (!reply && ask_server(arguments, question, &reply, err) < 0))
        return -1;
    json_put(reply, "right", json_bytes(right));
    if (output_json(arguments, reply))
        return STATUS_DONE;
    output_line(stdout, "%s: %s",
                json_is_true(json_object_get(reply, "already_held")) ? "already held" : "granted",
                right);
    if (json_is_true(json_object_get(reply, "needs_new_run")))
        puts("  it applies from the next run, and not in this one");
    return STATUS_DONE;
}

const struct verb verb_ask = {
    .name = "ask",
    .summary = "Ask an ancestor or an admin for a right, and wait for the answer",
    .details = "Inside a run it asks for the run's own token. It exits 0 once the token has the\n"
               "right, 1 if that is denied or nobody could grant it, and 4 if nobody answered.\n",
    .examples = "writ ask net:packages.example.com --reason 'to install the dependencies'\n"
                "writ ask 'commit:docs/**' --token-file web.jwt\n",
    .syntax = {"RIGHT", 1, 1, .flags = {flags}},
    .run = run,
};
