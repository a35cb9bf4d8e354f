/*
 * Messages between the processes of a run, over a Unix stream socket: a JSON object with a "type",
 * and a few descriptors. The other end may be untrusted.
 */
#pragma once

#include "base/json.h"
#include "base/system/unix_socket.h"

#define MESSAGE_MAX_BYTES (16 << 20)

/* The zero value is empty. */
struct message {
    json_t *body;
    struct passed_fds passed;
};

/*
 * Sets the "type" of `body`, which may be NULL, and takes the reference. False if nobody listens.
 */
bool channel_send_fds(int channel, const char *type, json_t *body, const int *fds, size_t fd_count);
bool channel_send(int channel, const char *type, json_t *body);

/* For news that can be missed: drops it if the other end has fallen behind, and so never waits. */
void channel_offer(int channel, const char *type, json_t *body);

/* Sends an error as the type "failed". */
void channel_send_error(int channel, const struct error *cause);

/* Waits for a message. One of the type "failed" becomes this call's error; so does a closed end. */
MUST_USE int channel_receive(int channel, struct message *out, struct error *err);

/* The same for a short message from an end that may stall: one that is not all here is an error. */
MUST_USE int channel_receive_now(int channel, struct message *out, struct error *err);

/*
 * The last close of a descriptor from an untrusted end can wait for as long as that end likes
 * (SO_LINGER). While this is on, a timer cuts such waits short.
 */
void channel_hurry(bool on);

bool message_is(const struct message *message, const char *type);

/* 0 if there is no such number. */
int64_t message_number(const struct message *message, const char *key);

/* The caller owns the descriptor. -1 if there is none at `index`. */
MUST_USE int message_take_fd(struct message *message, size_t index);

void message_done(struct message *message);
