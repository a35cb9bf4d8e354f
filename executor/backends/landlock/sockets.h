/*
 * The warden's part in sockets. The network is the host's, so TCP sockets are made here, tied to
 * the loopback device, and every connection is made here too, to the sandbox's own listeners alone.
 */
#pragma once

#include "executor/backends/landlock/warden.h"

int sockets_create(const struct system_call *call);
int sockets_listen(struct warden *warden, const struct system_call *call);
int sockets_connect(struct warden *warden, const struct system_call *call);
