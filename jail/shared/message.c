#include "jail/shared/message.h"

#include <poll.h>
#include <string.h>

#include "base/file.h"
#include "base/system/unix_socket.h"

_Static_assert(JAIL_MAX_FDS == PASSED_MAX_FDS, "descriptors");

/* Descriptors travel without the gaps. */
bool jail_send(int channel, const struct jail_message *message)
{
    struct passed_fds packed = {0};
    for (size_t i = 0; i < JAIL_MAX_FDS; i++)
        if (message->present & 1U << i)
            packed.fds[packed.count++] = message->fds[i];
    struct span bytes = {(const char *)message, sizeof(*message)};
    return unix_socket_send(channel, bytes, packed.fds, packed.count);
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

int jail_receive(int channel, struct jail_message *out, struct error *err)
{
    CLEANUP(passed_fds_done) struct passed_fds packed = {0};
    struct jail_message message = {0};
    *out = message;
    if (!unix_socket_receive(channel, 0, &message, sizeof(message), &packed) || packed.some_lost)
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
