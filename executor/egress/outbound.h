/* One connection from the command to the outside, served by a process of its own. */
#pragma once

#include "executor/backends/trap.h"
#include "executor/egress/egress.h"
#include "executor/egress/endpoint.h"

/* Borrowed. */
struct outbound {
    struct run *run;
    const struct grant *grant;
    int trap;
    int network;
    int news;   /* news.h */
    int claims; /* a pipe for `struct outbound_claim` */
    int ending; /* readable once the command has ended */

    struct trapped call;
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
