/*
 * The process that answers the trap and the resolver, and accepts on published ports. Each
 * connection gets a child, which is killed when it loses its right. All die with the supervisor.
 *
 *   to it:   grant {grant}, publish {port} [listener], finish
 *   from it: news.h
 */
#pragma once

#include "executor/egress/entrances.h"
#include "executor/egress/outbound.h"

#define DISPATCHER_MAX_CONNECTIONS 1024

/* Borrowed. */
struct dispatcher_setting {
    struct lease *lease;
    const struct ask_terms *ask;
    int trap;
    int calls; /* a `struct trapped` comes here for each call that waits at the trap */
    int network;
    struct endpoint resolver;
    const struct egress_door *doors;
    size_t door_count;

    /* Made before the command, where `trap` and `calls` are -1. Otherwise none, and -1. */
    struct entrances *entrances;
    int resolver_socket;
};

/* In a child of the supervisor. */
_Noreturn void dispatcher_main(const struct dispatcher_setting *setting, int channel);
