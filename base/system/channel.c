#include "base/system/channel.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/alloc.h"
#include "base/file.h"

#define HURRY_US 10000

/* On the wire: a 32-bit length, which carries the descriptors, and then the JSON. */

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

int channel_open(int *one_end, int *other_end, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot open a socket pair");
    *one_end = ends[0];
    *other_end = ends[1];
    return 0;
}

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

    union control control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    if (fd_count > 0)
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));

    for (size_t done = 0; done < frame.len;) {
        struct iovec rest = {frame.data + done, frame.len - done};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        if (done == 0 && fd_count > 0) {
            header.msg_control = &control;
            header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        }
        ssize_t sent = sendmsg(channel, &header, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return true;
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

static void keep_fds(const struct cmsghdr *control, struct message *message)
{
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control->cmsg_len; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
        if (message->fd_count < MESSAGE_MAX_FDS)
            message->fds[message->fd_count++] = fd;
        else
            fd_close(&fd);
    }
}

static bool receive_exactly(int channel, int flags, void *data, size_t len, struct message *message)
{
    for (size_t done = 0; done < len;) {
        union control control;
        struct iovec rest = {(char *)data + done, len - done};
        struct msghdr header = {.msg_iov = &rest,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = sizeof(control)};
        ssize_t received = recvmsg(channel, &header, flags | MSG_CMSG_CLOEXEC);
        if (received < 0 && errno == EINTR)
            continue;
        if (received <= 0)
            return false;
        keep_fds(CMSG_FIRSTHDR(&header), message);
        done += (size_t)received;
    }
    return true;
}

static int receive(int channel, int flags, struct message *out, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    uint32_t len = 0;
    if (!receive_exactly(channel, flags, &len, sizeof(len), &message))
        return error_set(err, ERR_SYSTEM, "a process of the run ended unexpectedly");
    if (len > MESSAGE_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "a message exceeds %d bytes", MESSAGE_MAX_BYTES);
    CLEANUP(secret_free) char *text = xcalloc(len + 1, 1);
    if (!receive_exactly(channel, flags, text, len, &message))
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
    return index < message->fd_count ? TAKE_FD(message->fds[index]) : -1;
}

void message_done(struct message *message)
{
    json_free(&message->body);
    while (message->fd_count > 0)
        fd_close(&message->fds[--message->fd_count]);
}
