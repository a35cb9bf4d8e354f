/* A session, as the supervisor of one of its commands reaches it. server.h has the messages. */
#pragma once

#include "executor/lease/lease.h"
#include "executor/manifest/outline.h"
#include "executor/protocol/caller.h"
#include "executor/protocol/denials.h"
#include "executor/protocol/order.h"
#include "executor/protocol/traffic.h"

/* Borrowed. */
struct session_client_setting {
    const char *place;
    const struct order *order;
    struct lease *lease;
    const struct caller *caller;
    const struct outer_run *outer;
    supervisor_spawner *spawn;

    /* Adds "needs" and "start" once the session is up, since starting it can make mount points. */
    int (*complete)(void *context, const struct outline *outline, json_t *request,
                    struct error *err);
    void *context;
};

struct session_client {
    struct session_client_setting setting;
    int channel;
    int outline;     /* where the guard will send that, once it has been asked for */
    int jail;        /* for sandbox_enter */
    json_t *entered; /* the session's reply; NULL if the run was ended first */
    bool has_left;
    struct denials denials;
    struct traffic traffic;
    struct timespec saved_at; /* zero unless the guard has saved notes of this command's files */
    struct ending over;       /* if it has a message, the session has ended */
};

/* If the session is up, its guard prepares the outline from now on. It needs session_client_free.
 */
MUST_USE struct session_client *session_client_new(const struct session_client_setting *setting);

/*
 * Enters the session, and starts it first if it is not up or cannot give what the command needs. It
 * keeps the lease meanwhile.
 */
MUST_USE int session_client_enter(struct session_client *client, json_t *request,
                                  struct error *err);

/* The rest accept NULL. */

/* What to poll for session_client_serve, or -1. */
int session_client_fd(const struct session_client *client);
void session_client_serve(struct session_client *client);

/* Once the command has ended: has the guard save its notes, and fetches the rest of the report. */
void session_client_leave(struct session_client *client);

/* Once its commits were refused or withheld: the session is not to try them again. */
void session_client_skip(const struct session_client *client);

/* Once it has published: the session does so from now on, for the processes that are left. */
void session_client_linger(const struct session_client *client);

/* If it is not known that the command's processes are dead: ends the session, and waits for that.
 */
void session_client_abort(struct session_client *client);

void session_client_free(struct session_client **client);
