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

static bool is_same(const json_t *approval, const json_t *other)
{
    return json_equal(json_object_get(approval, "id"), json_object_get(other, "id"));
}

static void present(struct front_asks *asks, json_t *approval)
{
    struct prompt *prompt = &asks->prompt;
    if (asks->approver && prompt_open(prompt, approval) &&
        !asks->approver->may_approve(json_peek_text(approval, "id")))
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

static void present_queued(struct front_asks *asks)
{
    while (asks->prompt.stage == PROMPT_CLOSED && json_array_size(asks->queue) > 0) {
        present(asks, json_array_get(asks->queue, 0));
        json_array_remove(asks->queue, 0);
    }
}

void approval_announce(struct front_asks *asks, json_t *approval)
{
    if (!asks->queue)
        asks->queue = json_array();
    json_array_append(asks->queue, approval);
    present_queued(asks);
}

void approval_relay(struct front_asks *asks, const struct pollfd *source)
{
    struct prompt *prompt = &asks->prompt;
    struct prompt_answer answer = prompt_read(prompt, source);
    if (!answer.verb)
        return;
    struct error err;
    const char *id = json_peek_text(prompt->approval, "id");
    if (asks->approver->answer(id, answer.verb, answer.scope, &err) < 0) {
        text_print(stderr, "writ: the answer was not taken: %s\n", err.message);
        say_how_to_answer(prompt->approval);
    }
    prompt_close(prompt);
    present_queued(asks);
}

void approval_conclude(struct front_asks *asks, const json_t *approval)
{
    for (size_t i = json_array_size(asks->queue); i-- > 0;)
        if (is_same(json_array_get(asks->queue, i), approval))
            json_array_remove(asks->queue, i);
    if (is_same(asks->prompt.approval, approval))
        prompt_close(&asks->prompt);

    /* Any other ending is told as a refusal. Nothing comes between a question and its answer. */
    const char *state = json_peek_text(approval, "state");
    if (asks->prompt.stage == PROMPT_CLOSED &&
        (strcmp(state, "approved") == 0 || strcmp(state, "used") == 0)) {
        CLEANUP(buf_done) struct buf text = {0};
        approval_describe_outcome(&text, approval);
        text_print(stderr, "writ: %s", buf_text(&text));
    }
    present_queued(asks);
}

void front_asks_done(struct front_asks *asks)
{
    prompt_close(&asks->prompt);
    json_free(&asks->queue);
}
