/* Finding out whether a port of localhost is served, without connecting to it or binding it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/*
 * A socket for the kernel's socket diagnostics, in the namespace `network`, or in this process's
 * if that is -1. Gives -1 if there is none to be had.
 */
MUST_USE int listeners_open(int network);

/* Whether a TCP connection to 127.0.0.1 or ::1 would find a listener. False if that is unknown. */
bool listeners_serve(int diagnostics, uint16_t port);
