/*
 * The process that answers the trap and the resolver, and accepts on published ports. Each
 * connection gets a child, which is killed when it loses its right. All die with the supervisor.
 *
 *   to it:   grant {grant}, publish {port} [listener], finish
 *   from it: news.h
 */
#pragma once

#include "executor/egress/egress.h"

#define DISPATCHER_MAX_CONNECTIONS 1024

/* In a child of the supervisor, whose run has a sandbox. */
_Noreturn void dispatcher_main(struct run *run, int channel);
