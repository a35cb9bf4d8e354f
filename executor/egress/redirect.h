/* A rule of nftables and a route, which lead each TCP connection out of a network to one port. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * In the namespace `network`, sends IPv4 connections to anywhere but 127.0.0.0/8 to that port of
 * 127.0.0.1. Its only device is still the loopback, so nothing can leave.
 */
MUST_USE int redirect_install(int network, uint16_t port, struct error *err);
