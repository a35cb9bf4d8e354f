#include "client/ask.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define WITHDRAW_TIMEOUT_MS 2000

/* While the server is away there is no connection to poll. */
#define RETRY_MS 250

/* A server that has not replied by then has stalled, and the next step gives up on the call. */
#define OVERDUE_MS 30000

static int send_body(struct client_ask *ask, const json_t *body, int timeout_ms, struct error *err)
{
    CLEANUP(string_free)
    char *path = ask->run ? xasprintf("/v1/runs/%s/approvals", ask->run) : xstrdup("/v1/approvals");
    struct client_request request = {.method = "POST",
                                     .path = path,
                                     .bearer = ask->bearer,
                                     .body = body,
                                     .timeout_ms = timeout_ms};
    return client_send(ask->client, &request, err);
}

static int follow_up(struct client_ask *ask, const char *flag, bool value, int timeout_ms,
                     struct error *err)
{
    CLEANUP(json_free) json_t *body = json_object();
    json_put(body, "approval", json_string(json_peek_text(ask->approval, "id")));
    json_put(body, flag, json_boolean(value));
    return send_body(ask, body, timeout_ms, err);
}

/* The queue outlasts a restart, so a server that is away is waited for until the time limit. */
static int bear_absence(struct client_ask *ask, const struct error *err)
{
    int64_t expires_s = json_integer_value(json_object_get(ask->approval, "expires_at"));
    client_disconnect(ask->client);
    bool passing = err->code == ERR_UNREACHABLE || err->code == ERR_RATE_LIMITED;
    ask->waiting = passing && clock_now_s() <= expires_s;
    return ask->waiting ? 0 : -1;
}

static int wait_again(struct client_ask *ask, struct error *err)
{
    ask->waiting = true;
    return follow_up(ask, "keep", ask->keep, 0, err) < 0 ? bear_absence(ask, err) : 0;
}

static int take_reply(struct client_ask *ask, const json_t *reply, struct error *err)
{
    json_t *approval = json_object_get(reply, "approval");
    json_free(&ask->approval);
    ask->approval = json_is_object(approval) ? json_incref(approval) : NULL;
    const char *decision = json_peek_text(reply, "decision");
    if (ask->approval && strcmp(decision, "ask") == 0)
        return wait_again(ask, err);
    ask->waiting = false;
    ask->allowed = strcmp(decision, "allow") == 0;
    if (ask->allowed)
        return 0;

    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(reply, "reason"));
    CLEANUP(buf_done) struct buf shown = {0};
    text_escape(&shown, span_of(reason ? reason : "the server gave no reason"));
    bool expired = strcmp(json_peek_text(ask->approval, "state"), "expired") == 0;
    return error_set(err, expired ? ERR_NEEDS_APPROVAL : ERR_DENIED, "refused: %s",
                     buf_text(&shown));
}

void ask_set_timeout(json_t *question, int64_t timeout_ms)
{
    if (timeout_ms > 0)
        json_put(question, "ttl_seconds", json_integer((timeout_ms + 999) / 1000));
}

int ask_begin(struct client_ask *ask, const json_t *question, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    if (send_body(ask, question, 0, err) < 0 || client_receive(ask->client, &reply, err) < 0)
        return -1;
    return take_reply(ask, reply, err);
}

static int step(struct client_ask *ask, struct error *err)
{
    if (client_fd(ask->client) < 0)
        return wait_again(ask, err);
    CLEANUP(json_free) json_t *reply = NULL;
    if (client_receive(ask->client, &reply, err) < 0)
        return bear_absence(ask, err);
    return take_reply(ask, reply, err);
}

int ask_wait_unless(struct client_ask *ask, const struct pollfd *stops, size_t count,
                    struct error *err)
{
    while (ask->waiting) {
        struct pollfd sources[1 + ASK_MAX_STOPS] = {{client_fd(ask->client), POLLIN, 0}};
        for (size_t i = 0; i < count; i++)
            sources[1 + i] = stops[i];
        int ready = poll(sources, 1 + count, sources[0].fd < 0 ? RETRY_MS : OVERDUE_MS);
        if (ready < 0 && errno != EINTR)
            return error_errno(err, "cannot wait for the approval");
        if (ready > (sources[0].revents != 0))
            return 0;
        if (ready >= 0 && step(ask, err) < 0)
            return -1;
    }
    return 0;
}

int ask_wait(struct client_ask *ask, struct error *err)
{
    return ask_wait_unless(ask, NULL, 0, err);
}

void ask_done(struct client_ask *ask)
{
    struct error ignored;
    if (ask->waiting) {
        client_disconnect(ask->client);
        if (follow_up(ask, "withdraw", true, WITHDRAW_TIMEOUT_MS, &ignored) < 0 ||
            client_receive(ask->client, NULL, &ignored) < 0)
            client_disconnect(ask->client);
    }
    ask->waiting = false;
    json_free(&ask->approval);
}
