/*
 * Lets libmicrohttpd read what a client sent before it hung up.
 *
 * When the client of a Unix socket closes it, epoll reports a hang-up even while bytes are unread,
 * and the library then drops the connection with the request in it. It has no option against that,
 * so hangup.c defines epoll_wait, and holds a hang-up back until nothing is left to read.
 */
#pragma once

#include <microhttpd.h>

/* MHD_run, for a daemon on epoll. */
void hangup_run_daemon(struct MHD_Daemon *daemon);
