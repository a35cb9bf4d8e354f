#include "executor/session/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "executor/protocol/report.h"
#include "executor/session/place.h"
#include "jail/shared/message.h"

/* Commands that need different sandboxes can each end the one that the other has just started. */
#define MAX_TRIES 5
#define LOCK_RETRY_MS 5
#define LEAVE_PATIENCE_MS 5000

enum attempt_result { ATTEMPT_FAILED = -1, ATTEMPT_DONE, ATTEMPT_INTERRUPTED, ATTEMPT_AGAIN };

static bool await(const struct session_client *client, int fd, int timeout_ms)
{
    return lease_await(client->setting.lease, fd, client->setting.caller->front, timeout_ms);
}

/* False if it is none of the things that a supervisor tells its caller. */
static bool pass_to_caller(const struct caller *caller, const struct message *message)
{
    json_t *approval = json_object_get(message->body, "approval");
    CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message->body, "text"));
    if (message_is(message, "notice"))
        caller_notice(caller, "%s", text);
    else if (message_is(message, "asking"))
        caller_show_ask(caller, approval);
    else if (message_is(message, "answered"))
        caller_end_ask(caller, approval);
    else
        return false;
    return true;
}

/* We are the new supervisor's front, until it detaches. */
static enum attempt_result start_session(const struct session_client *client, struct error *err)
{
    const struct session_client_setting *setting = &client->setting;
    CLEANUP(fd_close) int channel = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(&channel, &far_end, err) < 0 ||
        setting->spawn(far_end, setting->outer, err) < 0)
        return ATTEMPT_FAILED;
    fd_close(&far_end);
    if (order_send_for_session(channel, setting->order, setting->lease->run, err) < 0)
        return ATTEMPT_FAILED;
    while (await(client, channel, -1)) {
        CLEANUP(message_done) struct message message = {0};
        CLEANUP(run_result_done) struct run_result result = {0};
        if (channel_receive(channel, &message, err) < 0)
            return ATTEMPT_FAILED;
        if (pass_to_caller(setting->caller, &message) || !message_is(&message, "report"))
            continue;
        if (run_result_from_json(message.body, &result, err) < 0)
            return ATTEMPT_FAILED;
        if (result.ending.outcome == OUTCOME_DETACHED)
            return ATTEMPT_DONE;
        return error_set(
            err, result.ending.outcome == OUTCOME_REFUSED ? ERR_DENIED : ERR_SYSTEM, "%s",
            result.ending.message ? result.ending.message : "the session did not start");
    }
    return ATTEMPT_INTERRUPTED;
}

static bool connect_to_session(struct session_client *client)
{
    return client->channel >= 0 ||
           session_connect(client->setting.place, &client->channel, &client->outline);
}

static enum attempt_result reach_session(struct session_client *client, struct error *err)
{
    const struct session_client_setting *setting = &client->setting;
    if (connect_to_session(client))
        return ATTEMPT_DONE;
    if (directory_make(setting->place, err) < 0)
        return ATTEMPT_FAILED;
    CLEANUP(fd_close) int lock = open(setting->place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, "cannot lock %s", setting->place);
        if (!await(client, -1, LOCK_RETRY_MS))
            return ATTEMPT_INTERRUPTED;
    }
    if (connect_to_session(client))
        return ATTEMPT_DONE;

    CLEANUP(string_free) char *reason = session_take_end(setting->place);
    if (reason)
        caller_notice(setting->caller,
                      "the session %s starts anew, without its earlier /tmp and processes: %s",
                      setting->order->session, reason);
    enum attempt_result attempt = start_session(client, err);
    return attempt == ATTEMPT_DONE && !connect_to_session(client) ? ATTEMPT_AGAIN : attempt;
}

static void take_report(struct session_client *client, const json_t *body)
{
    client->has_left = true;
    denials_unpack(json_object_get(body, "denials"), &client->denials);
    traffic_done(&client->traffic);
    client->traffic = traffic_from_json(body);
    if (json_is_true(json_object_get(body, "saved")))
        clock_gettime(CLOCK_REALTIME, &client->saved_at);
}

/* Closes the channel if it has ended. */
static int hear(struct session_client *client, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(client->channel, &message, err) < 0) {
        fd_close(&client->channel);
        return -1;
    }
    struct strings *approved = &client->setting.lease->approved;
    if (message_is(&message, "entered")) {
        client->entered = json_incref(message.body);
        client->traffic = traffic_from_json(message.body);
    } else if (message_is(&message, "left")) {
        take_report(client, message.body);
    } else if (message_is(&message, "over")) {
        client->over = (struct ending){(enum outcome)message_number(&message, "outcome"),
                                       json_to_bytes(json_object_get(message.body, "message"))};
    } else if (message_is(&message, "approved")) {
        strings_adopt(approved, json_to_bytes(json_object_get(message.body, "path")));
    } else {
        pass_to_caller(client->setting.caller, &message);
    }
    return 0;
}

static enum attempt_result try_entering(struct session_client *client, json_t *request,
                                        struct error *err)
{
    fd_close(&client->jail);
    ending_done(&client->over);
    CLEANUP(fd_close) int far_end = -1;
    enum attempt_result attempt = reach_session(client, err);
    if (attempt != ATTEMPT_DONE)
        return attempt;
    CLEANUP(outline_done) struct outline outline = {0};
    if (client->outline >= 0 && !await(client, client->outline, -1))
        return ATTEMPT_INTERRUPTED;
    outline_receive(client->outline, &outline);
    fd_close(&client->outline);
    if (unix_socket_pair(&client->jail, &far_end, err) < 0 ||
        client->setting.complete(client->setting.context, &outline, request, err) < 0)
        return ATTEMPT_FAILED;
    channel_send_fds(client->channel, "enter", json_incref(request), &far_end, 1);
    while (!client->entered) {
        if (!await(client, client->channel, -1))
            return ATTEMPT_INTERRUPTED;
        /* A session that is ending hangs up once it has let go of the worktree. */
        if (hear(client, err) < 0)
            return err->code == ERR_SYSTEM ? ATTEMPT_AGAIN : ATTEMPT_FAILED;
    }
    return ATTEMPT_DONE;
}

struct session_client *session_client_new(const struct session_client_setting *setting)
{
    struct session_client *client = xmalloc(sizeof(*client));
    *client = (struct session_client){*setting, .channel = -1, .outline = -1, .jail = -1};
    connect_to_session(client);
    return client;
}

int session_client_enter(struct session_client *client, json_t *request, struct error *err)
{
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        enum attempt_result attempt = try_entering(client, request, err);
        if (attempt != ATTEMPT_AGAIN)
            return attempt == ATTEMPT_FAILED ? -1 : 0;
    }
    return error_set(err, ERR_SYSTEM, "the session %s ends each time that it is started%s%s",
                     client->setting.order->session, client->over.message ? ": " : "",
                     client->over.message ? client->over.message : "");
}

int session_client_fd(const struct session_client *client)
{
    return client ? client->channel : -1;
}

void session_client_serve(struct session_client *client)
{
    struct error gone;
    if (hear(client, &gone) < 0 && !client->over.message)
        client->over = ending_new(OUTCOME_ABANDONED, "its supervisor was killed");
}

static void say_and_await(struct session_client *client, const char *type, const bool *answered)
{
    int64_t deadline_ms = clock_steady_ms() + LEAVE_PATIENCE_MS;
    channel_send(client->channel, type, NULL);
    while (client->channel >= 0 && !*answered && !client->over.message &&
           poll(&(struct pollfd){client->channel, POLLIN, 0}, 1, clock_timeout_ms(deadline_ms)) > 0)
        session_client_serve(client);
}

void session_client_leave(struct session_client *client)
{
    if (!client || !client->entered || client->has_left)
        return;
    say_and_await(client, "leave", &client->has_left);
    client->has_left = true;
}

void session_client_skip(const struct session_client *client)
{
    if (client)
        channel_send(client->channel, "skip", NULL);
}

void session_client_linger(const struct session_client *client)
{
    if (client)
        channel_send(client->channel, "linger", NULL);
}

void session_client_abort(struct session_client *client)
{
    if (client)
        say_and_await(client, "abort", &(bool){false});
}

void session_client_free(struct session_client **client)
{
    struct session_client *freed = TAKE(*client);
    if (!freed)
        return;
    fd_close(&freed->channel);
    fd_close(&freed->outline);
    fd_close(&freed->jail);
    json_free(&freed->entered);
    denials_done(&freed->denials);
    traffic_done(&freed->traffic);
    ending_done(&freed->over);
    free(freed);
}
