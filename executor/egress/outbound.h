/* One connection from the command to the outside, served by a process of its own. */
#pragma once

#include "executor/egress/wire/endpoint.h"
#include "executor/guard/calls/trap.h"
#include "executor/lease/lease_ask.h"

/* An address on the sandbox's loopback that leads to a service of Writ's own. */
struct egress_door {
    struct endpoint address;

    /* Gives a connected stream socket, or -1. It runs in a new process for each connection. */
    int (*open)(struct lease *lease, struct error *err);
};

/* Borrowed. */
struct outbound {
    struct lease *lease;
    const struct ask_terms *ask;
    const struct grant *grant;
    int trap; /* or -1 */
    int network;
    int news;   /* news.h */
    int claims; /* a pipe for `struct outbound_claim` */
    int ending; /* readable once the command has ended */

    struct trapped call;
    int accepted; /* in place of a call, a connection from an entrance; else -1 */
    struct endpoint wanted;
    const char *name;               /* that `wanted` stands for, or NULL */
    const struct egress_door *door; /* that `wanted` is, or NULL */
};

/* The right to an address that a connection relies on, so that it can be cut when that is lost. */
struct outbound_claim {
    pid_t pid;
    struct endpoint address;
    enum effect effect;
};

/* The signal that answers a claim which holds. */
#define OUTBOUND_GO_ON SIGUSR1

/* Decides, asks if it must, connects and relays. It may leave a call that failed unanswered. */
void outbound_serve(struct outbound *outbound);

/* For a port of localhost that only the host serves and no right names: tells of the refusal. */
void outbound_refuse(const struct outbound *outbound);
