#include "jail/shared/message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/file.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(JAIL_MAX_FDS * sizeof(int))];
};

/* Descriptors as they travel, without the gaps. */
struct packed_fds {
    int fds[JAIL_MAX_FDS];
    size_t count;
};

int jail_channel_open(int *one_end, int *other_end, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot open a socket pair");
    *one_end = ends[0];
    *other_end = ends[1];
    return 0;
}

bool jail_send(int channel, const struct jail_message *message)
{
    struct packed_fds packed = {0};
    for (size_t i = 0; i < JAIL_MAX_FDS; i++)
        if (message->present & 1U << i)
            packed.fds[packed.count++] = message->fds[i];
    union control control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(packed.count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), packed.fds, packed.count * sizeof(int));

    for (size_t done = 0; done < sizeof(*message);) {
        struct iovec rest = {(char *)message + done, sizeof(*message) - done};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        if (done == 0 && packed.count > 0) {
            header.msg_control = &control;
            header.msg_controllen = CMSG_SPACE(packed.count * sizeof(int));
        }
        ssize_t sent = sendmsg(channel, &header, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return true;
}

bool jail_send_fds(int channel, enum jail_message_type type, const int *fds, size_t count)
{
    struct jail_message message = {.type = type};
    for (size_t i = 0; i < count; i++) {
        message.fds[i] = fds[i];
        message.present |= fds[i] >= 0 ? 1U << i : 0;
    }
    return jail_send(channel, &message);
}

void jail_offer(int channel, enum jail_message_type type)
{
    if (poll(&(struct pollfd){channel, POLLOUT, 0}, 1, 0) > 0)
        jail_send_fds(channel, type, NULL, 0);
}

void jail_send_failure(int channel, enum jail_stage stage, const struct error *cause)
{
    struct jail_message message = {JAIL_FAILED, .failure = {cause->code, stage, ""}};
    memcpy(message.failure.text, cause->message, strlen(cause->message));
    jail_send(channel, &message);
}

static void packed_fds_done(struct packed_fds *packed)
{
    while (packed->count > 0)
        fd_close(&packed->fds[--packed->count]);
}

/* False if there are too many. */
static bool keep_fds(const struct msghdr *header, struct packed_fds *packed)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);
    bool fits = !(header->msg_flags & MSG_CTRUNC);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return fits;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control->cmsg_len; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(control) + i * sizeof(int), sizeof(int));
        fits = fits && packed->count < JAIL_MAX_FDS;
        if (fits)
            packed->fds[packed->count++] = fd;
        else
            fd_close(&fd);
    }
    return fits;
}

static bool receive_whole(int channel, struct jail_message *message, struct packed_fds *packed)
{
    for (size_t done = 0; done < sizeof(*message);) {
        union control control;
        struct iovec rest = {(char *)message + done, sizeof(*message) - done};
        struct msghdr header = {.msg_iov = &rest,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = sizeof(control)};
        ssize_t received = recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
        if (received < 0 && errno == EINTR)
            continue;
        if (received <= 0 || !keep_fds(&header, packed))
            return false;
        done += (size_t)received;
    }
    return true;
}

int jail_receive(int channel, struct jail_message *out, struct error *err)
{
    CLEANUP(packed_fds_done) struct packed_fds packed = {0};
    struct jail_message message = {0};
    *out = message;
    if (!receive_whole(channel, &message, &packed))
        return error_set(err, ERR_SYSTEM, "a process of the run ended unexpectedly");
    if (message.type < JAIL_STREAMS || message.type > JAIL_ENDED ||
        message.present >> JAIL_MAX_FDS ||
        (size_t)__builtin_popcount(message.present) != packed.count)
        return jail_unexpected(&message, err);

    for (size_t i = JAIL_MAX_FDS; i-- > 0;)
        message.fds[i] = message.present & 1U << i ? packed.fds[--packed.count] : -1;
    *out = message;
    if (message.type != JAIL_FAILED)
        return 0;
    enum error_code code = error_code_named(error_code_name((enum error_code)message.failure.code));
    return error_set(err, code, "%.*s", ERROR_MAX_BYTES - 1, message.failure.text);
}

int jail_expect(int channel, enum jail_message_type type, struct jail_message *out,
                struct error *err)
{
    if (jail_receive(channel, out, err) < 0)
        return -1;
    return out->type == type ? 0 : jail_unexpected(out, err);
}

int jail_unexpected(const struct jail_message *message, struct error *err)
{
    return error_set(err, ERR_INTERNAL, "an unexpected message (type %u) on the jail's channel",
                     message->type);
}

int jail_message_take_fd(struct jail_message *message, size_t index)
{
    if (!(message->present & 1U << index))
        return -1;
    message->present &= ~(1U << index);
    return TAKE_FD(message->fds[index]);
}

void jail_message_done(struct jail_message *message)
{
    for (size_t i = 0; i < JAIL_MAX_FDS; i++)
        fd_close(&(int){jail_message_take_fd(message, i)});
}
