#include "executor/frontend/approval_front.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

static void say_how_to_answer(const json_t *approval)
{
    CLEANUP(buf_done) struct buf limit = {0};
    duration_format(&limit, json_integer_value(json_object_get(approval, "expires_at")) -
                                json_integer_value(json_object_get(approval, "asked_at")) - 1);
    text_print(stderr,
               "writ: waiting up to %s for an admin or an ancestor: writ approvals approve %s\n",
               buf_text(&limit), json_peek_text(approval, "id"));
}

void approval_announce(struct prompt *prompt, const struct approver *approver, json_t *approval)
{
    prompt_close(prompt);
    if (approver && prompt_open(prompt, approval) &&
        !approver->may_approve(json_peek_text(approval, "id")))
        prompt_close(prompt);
    struct pollfd source;
    prompt_watch(prompt, &source);
    if (source.fd >= 0)
        return;
    CLEANUP(buf_done) struct buf text = {0};
    approval_describe(&text, approval);
    text_print(stderr, "writ: %s", buf_text(&text));
    say_how_to_answer(approval);
}

void approval_relay(struct prompt *prompt, const struct approver *approver,
                    const struct pollfd *source)
{
    struct prompt_answer answer = prompt_read(prompt, source);
    if (!answer.verb)
        return;
    struct error err;
    const char *id = json_peek_text(prompt->approval, "id");
    if (approver->answer(id, answer.verb, answer.scope, &err) < 0) {
        text_print(stderr, "writ: the answer was not taken: %s\n", err.message);
        say_how_to_answer(prompt->approval);
    }
    prompt_close(prompt);
}

void approval_conclude(struct prompt *prompt, const json_t *approval)
{
    prompt_close(prompt);
    /* Any other ending is told by the report. */
    if (strcmp(json_peek_text(approval, "state"), "approved") != 0)
        return;
    CLEANUP(buf_done) struct buf text = {0};
    approval_describe_outcome(&text, approval);
    text_print(stderr, "writ: %s", buf_text(&text));
}
