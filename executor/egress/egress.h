/*
 * A run's way out of its network namespace, as the supervisor holds it. No process exists for it
 * until the command first uses the network, or a port is published. The calls after egress_open do
 * nothing for a run that has no egress.
 */
#pragma once

#include "executor/egress/endpoint.h"
#include "executor/egress/ports.h"
#include "executor/manifest/manifest.h"

struct run;

/* An address on the sandbox's loopback that leads to a service of Writ's own. */
struct egress_door {
    struct endpoint address;

    /* Gives a connected stream socket, or -1. It runs in a new process for each connection. */
    int (*open)(struct run *run, struct error *err);
};

struct egress {
    struct endpoint resolver;
    char *own_file; /* a resolv.conf that no other run shares, or NULL */
    struct egress_door *doors;
    size_t door_count;
    struct ports ports;
    pid_t dispatcher;
    int channel;
    size_t notices;
};

/*
 * Adds to the manifest what names and certificates need. On a backend without egress, refuses a
 * token that has a `net` or `listen` right, and otherwise leaves run->egress NULL. On each, refuses
 * a standard stream that is a network socket.
 */
MUST_USE int egress_open(struct run *run, struct manifest *manifest, struct error *err);

/* For a run that has egress, before its launch. The door is for this run's processes alone. */
void egress_add_door(struct run *run, struct manifest *manifest, struct egress_door door);

/* Just before the launch: opens the ports, and tells the user and the report where they are. */
MUST_USE int egress_publish(struct run *run, struct error *err);

/* What to poll for egress_serve, or -1. Starts the dispatcher if a port waits for it. */
int egress_fd(struct run *run);
void egress_serve(struct run *run);

/* After the grant has changed. */
void egress_follow(struct run *run);

/*
 * Once the tree is dead. With `deliver`, what the command had sent gets a few seconds to leave,
 * unless the run is revoked meanwhile.
 */
void egress_finish(struct run *run, bool deliver);

void egress_free(struct egress **egress);
