#include "base/system/channel.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/file.h"

#define HURRY_US 10000

/* On the wire: a 32-bit length, which carries the descriptors, and then the JSON. */

bool channel_send_fds(int channel, const char *type, json_t *body, const int *fds, size_t fd_count)
{
    CLEANUP(json_free) json_t *object = body ? body : json_object();
    json_put(object, "type", json_string(type));
    CLEANUP(buf_wipe) struct buf frame = {0};
    uint32_t len = 0;
    buf_add(&frame, &len, sizeof(len));
    json_write(&frame, object);
    len = (uint32_t)(frame.len - sizeof(len));
    memcpy(frame.data, &len, sizeof(len));
    return unix_socket_send(channel, buf_span(&frame), fds, fd_count);
}

bool channel_send(int channel, const char *type, json_t *body)
{
    return channel_send_fds(channel, type, body, NULL, 0);
}

void channel_offer(int channel, const char *type, json_t *body)
{
    if (poll(&(struct pollfd){channel, POLLOUT, 0}, 1, 0) > 0)
        channel_send(channel, type, body);
    else
        json_decref(body);
}

void channel_send_error(int channel, const struct error *cause)
{
    channel_send(channel, "failed",
                 json_pack("{s:s, s:o}", "code", error_code_name(cause->code), "message",
                           json_bytes(cause->message)));
}

static int receive(int channel, int flags, struct message *out, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    uint32_t len = 0;
    if (!unix_socket_receive(channel, flags, &len, sizeof(len), &message.passed))
        return error_set(err, ERR_SYSTEM, "a process of the run ended unexpectedly");
    if (len > MESSAGE_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "a message exceeds %d bytes", MESSAGE_MAX_BYTES);
    CLEANUP(secret_free) char *text = xcalloc(len + 1, 1);
    if (!unix_socket_receive(channel, flags, text, len, &message.passed))
        return error_set(err, ERR_SYSTEM, "a process of the run ended in mid-message");
    if (json_parse((struct span){text, len}, &message.body, err) < 0)
        return -1;

    if (message_is(&message, "failed")) {
        CLEANUP(string_free) char *cause = NULL;
        if (json_get_text(message.body, "message", REQUIRED, &cause, err) < 0)
            return -1;
        return error_set(err, error_code_named(json_peek_text(message.body, "code")), "%s", cause);
    }
    *out = message;
    message = (struct message){0};
    return 0;
}

int channel_receive(int channel, struct message *out, struct error *err)
{
    return receive(channel, 0, out, err);
}

int channel_receive_now(int channel, struct message *out, struct error *err)
{
    return receive(channel, MSG_DONTWAIT, out, err);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

void channel_hurry(bool on)
{
    struct timeval period = {0, on ? HURRY_US : 0};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

bool message_is(const struct message *message, const char *type)
{
    return strcmp(json_peek_text(message->body, "type"), type) == 0;
}

int64_t message_number(const struct message *message, const char *key)
{
    return json_integer_value(json_object_get(message->body, key));
}

int message_take_fd(struct message *message, size_t index)
{
    return index < message->passed.count ? TAKE_FD(message->passed.fds[index]) : -1;
}

void message_done(struct message *message)
{
    json_free(&message->body);
    passed_fds_done(&message->passed);
}
