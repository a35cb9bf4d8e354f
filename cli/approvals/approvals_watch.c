#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/approvals/approvals.h"
#include "cli/approvals/decider.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "executor/frontend/approval_prompt.h"

#define DECIDER_TIMEOUT_MS 30000
#define RETRY_MS 250
#define RECHECK_MS 500

static const struct flag flags[] = {
    {"--decider", FLAG_TEXT, "PROGRAM", "let it answer; it gets the ARGUMENTs, and JSON as input"},
    {"--decider-timeout", FLAG_DURATION, "TIME", "deny if it takes longer; default: 30s"},
    {0},
};

struct watcher {
    struct session session;
    struct decider decider; /* with no words if there is none */
    bool json;
    int64_t after;
};

static void print(const struct watcher *watcher, const json_t *approval,
                  void (*describe)(struct buf *out, const json_t *approval))
{
    CLEANUP(buf_done) struct buf text = {0};
    if (watcher->json)
        json_write_line(&text, approval);
    else
        describe(&text, approval);
    text_print(stdout, "%s", buf_text(&text));
    fflush(stdout);
}

static int answer(struct watcher *watcher, const json_t *approval, struct prompt_answer given,
                  const char *reason, struct error *err)
{
    CLEANUP(json_free) json_t *answered = NULL;
    if (session_refresh(&watcher->session, err) < 0 ||
        approvals_answer(&watcher->session, json_peek_text(approval, "id"), given.verb, given.scope,
                         reason, &answered, err) < 0)
        return -1;
    print(watcher, answered, approval_describe_outcome);
    return 0;
}

static int consult_decider(struct watcher *watcher, const json_t *approval, struct error *err)
{
    static const struct prompt_answer no = {"deny", NULL};
    CLEANUP(decider_answer_done) struct decider_answer decided = {0};
    decider_consult(&watcher->decider, approval, &decided);
    if (!decided.allows)
        return answer(watcher, approval, no, decided.reason, err);
    struct prompt_answer yes = {"approve", decided.scope};
    if (answer(watcher, approval, yes, decided.reason, err) == 0)
        return 0;
    if (err->code != ERR_USAGE)
        return -1;
    CLEANUP(string_free) char *reason = xasprintf("the decider failed: %s", err->message);
    return answer(watcher, approval, no, reason, err);
}

/* Also returns when somebody else has answered, or the asker has gone. */
static int consult_person(struct watcher *watcher, struct prompt *prompt, struct error *err)
{
    const char *id = json_peek_text(prompt->approval, "id");
    CLEANUP(json_free) json_t *now = json_incref(prompt->approval);
    for (int64_t due_ms = 0; strcmp(json_peek_text(now, "state"), "pending") == 0;) {
        struct pollfd source;
        int timeout_ms = prompt_watch(prompt, &source);
        poll(&source, 1, timeout_ms);
        struct prompt_answer given = prompt_read(prompt, &source);
        if (given.verb)
            return answer(watcher, now, given, NULL, err);
        if (clock_steady_ms() < due_ms)
            continue;
        due_ms = clock_steady_ms() + RECHECK_MS;
        json_free(&now);
        if (session_refresh(&watcher->session, err) < 0 ||
            lookup_call(&watcher->session, COLLECTION_APPROVALS, id, NULL, NULL, &now, err) < 0)
            return -1;
    }
    prompt_close(prompt);
    print(watcher, now, approval_describe_outcome);
    return 0;
}

static int handle(struct watcher *watcher, json_t *approval, struct error *err)
{
    bool may_approve = json_is_true(json_object_get(approval, "may_approve"));
    bool has_decider = watcher->decider.words.count > 0;
    CLEANUP(prompt_close) struct prompt prompt = {0};
    if (may_approve && !has_decider && !watcher->json && prompt_open(&prompt, approval))
        return consult_person(watcher, &prompt, err);
    print(watcher, approval, approval_describe);
    if (!may_approve && !watcher->json)
        puts("  this token may not approve it, so it is left for others");
    return may_approve && has_decider ? consult_decider(watcher, approval, err) : 0;
}

/* One at a time, since an ask may well end while an earlier one is being answered. */
static int take_next(struct watcher *watcher, bool wait, struct error *err)
{
    CLEANUP(json_free) json_t *page = NULL;
    CLEANUP(string_free)
    char *path = xasprintf("/v1/approvals?limit=1&wait=%s&after=%" PRId64, wait ? "true" : "false",
                           watcher->after);
    if (session_refresh(&watcher->session, err) < 0 ||
        session_get(&watcher->session, path, &page, err) < 0)
        return -1;
    if (!wait)
        fputs("writ: watching for asks; Ctrl-C ends it\n", stderr);
    json_t *approval = json_array_get(json_object_get(page, "approvals"), 0);
    if (!approval)
        return 0;
    if (handle(watcher, approval, err) < 0) {
        if (err->code == ERR_UNREACHABLE)
            return -1;
        text_print(stderr, "writ: %s\n", err->message);
    }
    watcher->after = output_number(approval, "sequence");
    return output_flush(err);
}

static int watch(struct watcher *watcher, struct error *err)
{
    if (take_next(watcher, false, err) < 0)
        return -1;
    for (bool away = false;;) {
        bool was_away = away;
        away = take_next(watcher, true, err) < 0;
        if (away && err->code != ERR_UNREACHABLE)
            return -1;
        if (away && !was_away)
            fputs("writ: the server is away; waiting for it\n", stderr);
        if (away)
            poll(NULL, 0, RETRY_MS);
    }
}

static void watcher_done(struct watcher *watcher)
{
    session_done(&watcher->session);
    strings_done(&watcher->decider.words);
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(watcher_done)
    struct watcher watcher = {
        .decider.timeout_ms = arguments_number(arguments, "--decider-timeout", DECIDER_TIMEOUT_MS),
        .json = arguments_have(arguments, "--json"),
    };
    arguments_list(arguments, "--decider", &watcher.decider.words);
    if (watcher.decider.words.count == 0 &&
        (arguments->operands.count > 0 || arguments_have(arguments, "--decider-timeout")))
        return error_set(err, ERR_USAGE, "arguments and --decider-timeout need --decider PROGRAM");
    strings_add_all(&watcher.decider.words, &arguments->operands);

    /* If it were ignored, the decider's exit status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    if (session_open(arguments, FALLBACK_ADMIN, &watcher.session, err) < 0)
        return -1;
    return watch(&watcher, err);
}

const struct verb verb_approvals_watch = {
    .name = "approvals watch",
    .summary = "Show asks as they come, and answer them or let a program do so",
    .details =
        "At a terminal it prompts for each. A decider reads the ask on standard input, prints\n"
        "{\"decision\":\"allow\"} or {\"decision\":\"deny\",\"reason\":\"...\"}, and exits 0.\n"
        "Anything else is a denial. With --json, each ask and each answer is one line.\n",
    .examples = "writ approvals watch\n"
                "writ approvals watch --token-file lead.jwt --decider python3 -- classify.py\n",
    .syntax = {"[-- ARGUMENT...]", 0, OPERANDS_UNLIMITED, .flags = {flags}},
    .run = run,
};
