/*
 * A session, as the supervisor of its own run serves it. That run has the sandbox, the file guard
 * and egress. Each command is a run of its own, whose supervisor connects here (client.h).
 *
 *   from a command: outline [socket], which a hook sends too,
 *                   enter {run, version, needs, start, token, directory, environment} [channel],
 *                   leave, skip, linger, abort
 *   to a command:   entered {run, directory, variables, ports, ...facts},
 *                   left {denials, hosts, ports, saved}, approved {path}, over {outcome, message},
 *                   failed, and the notices of caller.h
 *
 * A command stays connected while it has processes. The guard and egress cannot tell whose call
 * they refuse, so every live command hears of it, and the next to end has it in its report.
 * Each call but the first accepts NULL, and none waits.
 */
#pragma once

#include "executor/egress/egress.h"
#include "executor/guard/file_guard.h"
#include "executor/publisher/publisher.h"

/* Borrowed, apart from the two JSON values. */
struct session_server_setting {
    const char *name;
    const char *place;
    int owner;   /* a pidfd, or -1 */
    pid_t outer; /* ends with the run from whose sandbox the commands come; or 0 */
    struct lease *lease;
    const struct plan *plan;
    const struct plan_setting *places;
    struct file_guard *guard;
    struct egress *egress;
    struct publisher *publisher;
    const struct strings *cgroups;
    json_t *needs;
    json_t *facts; /* for each command */

    /* Why the present grant needs other mounts than the sandbox has, or NULL. */
    char *(*find_gain)(const void *context, const struct lease *lease);
    const void *context;
};

struct session_server;

/* *out needs session_server_free even after a failure. */
MUST_USE int session_server_open(const struct session_server_setting *setting,
                                 struct session_server **out, struct error *err);

/* Once the first caller has left: what is said to `caller` goes to the commands from now on. */
void session_server_attach(struct session_server *server, struct sandbox *sandbox,
                           struct caller *caller);

/* What to poll for session_server_serve, or -1. */
int session_server_fd(const struct session_server *server);
void session_server_serve(struct session_server *server);

/*
 * After the run has followed its lease: lets commands in and out. One that leaves takes `denials`.
 * Gives the time at which to call again.
 */
int64_t session_server_tick(struct session_server *server, struct denials *denials);

/* Whether a command is live, which then publishes for itself. */
bool session_server_is_busy(const struct session_server *server);

/* Why the session should end, or NULL. */
const struct ending *session_server_wish(const struct session_server *server);

/* Once the sandbox is dead: takes no more commands, and tells those that were live. */
void session_server_close(struct session_server *server, const struct ending *ending);

/* Last of all, since a command that waits to start the session anew goes on then. */
void session_server_free(struct session_server **server);
