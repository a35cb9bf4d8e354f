/*
 * Connections to Unix sockets that have a path. Before Linux 7.1 Landlock lets a command reach each
 * one that it can see, such as the user's bus. So the guard makes these connections itself.
 *
 * A server inside therefore sees 0 as its client's pid. No connect() goes back to the kernel, which
 * would read its address anew.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "executor/guard/calls/location.h"

#define NAMED_SOCKETS_MAX 256

struct call_context;

/* The newest that the command has bound among the user's files. The zero value has none. */
struct named_sockets {
    int files[NAMED_SOCKETS_MAX]; /* held open, so that no other file gets their numbers */
    size_t count;
};

/* After the guard has bound a socket there. */
void named_sockets_remember(struct named_sockets *bound, const struct location *location);

/*
 * Gives 0 if the command may connect to the address: one of its own sockets, one that a right
 * names, or an abstract one. The address then leads through *file, which the caller closes, to the
 * very socket that was judged. Otherwise gives an errno.
 */
MUST_USE int named_sockets_judge(struct call_context *call_context, const struct system_call *call,
                                 struct sockaddr_un *address, socklen_t *len, int *file);

/* Carries out a connect(), and gives a handler's result. False if it is to another family. */
MUST_USE bool named_sockets_connect(struct call_context *call_context,
                                    const struct system_call *call, int *result);
