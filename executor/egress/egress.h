/*
 * A run's way out of its network namespace, as the supervisor holds it. No process exists for it
 * until the command first uses the network, or a port is published. The calls after
 * egress_do_without_trap accept NULL, for a run that has no egress.
 */
#pragma once

#include "executor/egress/outbound.h"
#include "executor/protocol/caller.h"
#include "executor/protocol/report.h"

/* Borrowed, for as long as the egress lasts. */
struct egress_setting {
    struct lease *lease;
    const struct ask_terms *ask;
    const struct caller *caller;
    const struct backend *backend;
    const char *writ_home;
    const int *stdio; /* the command's three, or NULL if they will be Writ's own */
    bool joins;       /* it shares another run's loopback */
};

struct egress;

/*
 * Adds to the manifest what names and certificates need. On a backend without egress, refuses a
 * token that has a `net` or `listen` right, and otherwise leaves *out NULL. On each, refuses a
 * standard stream that is a network socket. *out needs egress_free even after a failure.
 */
MUST_USE int egress_open(const struct egress_setting *setting, struct manifest *manifest,
                         struct egress **out, struct error *err);

/* Before the launch. The door is for this run's processes alone. */
void egress_add_door(struct egress *egress, struct manifest *manifest, struct egress_door door);

/* After the last door, where no seccomp listener can be had. Connections then use entrances.h. */
MUST_USE int egress_do_without_trap(struct egress *egress, struct manifest *manifest,
                                    struct error *err);

bool egress_has_entrances(const struct egress *egress);

/* For join_serve. Entrances cannot tell whose connection they get, so their network is private. */
int egress_network_to_share(const struct egress *egress, const struct sandbox *sandbox);

/* Between the making of the sandbox's `network` and the command: opens any entrances. */
MUST_USE int egress_enter(struct egress *egress, int network, struct error *err);

/* Just before the launch: opens the ports, and tells the user where they are. */
MUST_USE int egress_publish(struct egress *egress, struct error *err);

/* Just after the launch. The file guard sends a `struct trapped` to `calls` for each that waits. */
void egress_attach(struct egress *egress, const struct sandbox *sandbox, int calls);

/* What to poll for egress_serve, or -1. Starts the dispatcher if a port waits for it. */
int egress_fd(struct egress *egress);
void egress_serve(struct egress *egress, struct denials *denials);

/* After the grant has changed. */
void egress_follow(struct egress *egress);

/*
 * Once the tree is dead. With `deliver`, what the command had sent gets a few seconds to leave,
 * unless the run is revoked meanwhile.
 */
void egress_finish(struct egress *egress, bool deliver, struct denials *denials);

/* Borrowed, until the next call of any other function here. */
struct traffic egress_traffic(const struct egress *egress);

/* In a session: takes the news that is waiting, for egress_traffic; and then starts counting anew.
 */
void egress_catch_up(struct egress *egress, struct denials *denials);
void egress_forget_traffic(struct egress *egress);

/* A socket stays in the network where it was made, and whoever holds it can connect it anew. */
MUST_USE int egress_require_no_network_stream(const int *stdio, struct error *err);

void egress_free(struct egress **egress);
