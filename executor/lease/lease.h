/* A run's standing with the server, from admission to finish. */
#pragma once

#include "base/strings.h"
#include "client/client.h"
#include "executor/protocol/outcome.h"
#include "policy/decide/grant.h"

/* Times are by clock_steady_ms(). */
struct lease {
    const char *token;
    struct client *client;  /* borrowed, for calls that are answered at once */
    struct client *watcher; /* holds the call that waits for news */
    char *run;
    char *secret;
    bool server_is_older; /* than this program */

    int64_t version; /* changes with `grant` or `expires_s` */
    struct grant *grant;
    json_t *grant_json;        /* the same, as it came; only the first has tables */
    struct grant *first_grant; /* from admission: the rights that the sandbox was made with */
    json_t *git_remotes;       /* from admission too: each git secret's URL, or NULL */
    int64_t expires_s;
    struct strings approved; /* paths whose asks to write were answered with a yes */
    json_t *held;            /* the approvals for which the broker holds requests, or NULL */
    int64_t ask_s;           /* how long it may: 0 is the server's default, and -1 not at all */

    int64_t length_ms;
    int64_t heard_ms; /* when the server last vouched for the run */
    int64_t asked_ms; /* when the watcher last tried to connect or send */
    int64_t due_ms;   /* when its present stage is over */
    enum { LEASE_RESTING, LEASE_DIALING, LEASE_ASKING } stage;

    bool over; /* the server has ended the run */
    enum outcome outcome;
    char *reason;
};

/* Borrows both. */
MUST_USE struct lease *lease_new(struct client *client, const char *token);

/* `request` is the body for POST /v1/runs, and `meanwhile` runs while the server works on it. */
MUST_USE int lease_admit(struct lease *lease, const json_t *request,
                         void (*meanwhile)(void *context), void *context, struct error *err);

/*
 * Takes any news that has come, and keeps a call waiting for more. Never waits for the server, and
 * keeps trying if there is none. Call it when lease_fd() is readable, and at the time that it
 * gives.
 */
int64_t lease_keep(struct lease *lease);

/*
 * Keeps the lease until `fd` is readable or `timeout_ms` has passed, either of which may be -1.
 * False if the run is over first, or `unless` is readable.
 */
bool lease_await(struct lease *lease, int fd, int unless, int timeout_ms);

/*
 * Whether it has heard of the grant that the server called `version` at `since_ms`. Servers with
 * different managed policies count versions differently, so a later word from one counts too.
 */
bool lease_has_reached(const struct lease *lease, int64_t version, int64_t since_ms);

/* Or -1. */
int lease_fd(const struct lease *lease);

/*
 * In a child that then only relays bytes: gives a connection that the server itself holds to the
 * run's token and its descendants, or -1. If that is bound, this proves its key for them.
 */
MUST_USE int lease_connect_confined(struct lease *lease, struct error *err);

/* Asks now. A run that is over is ERR_REVOKED. */
MUST_USE int lease_refresh(struct lease *lease, struct error *err);

/* POST /v1/runs/ID/VERB. */
MUST_USE int lease_call(struct lease *lease, const char *verb, const json_t *body, json_t **out,
                        struct error *err);

/*
 * The same without waiting, where the reply needs only to be awaited: the one server is on this
 * host, so no tunnel ends with this process and no other server can be tried. Gives the connection,
 * borrowed, which is readable once the server is done; or -1 if nothing was sent.
 */
MUST_USE int lease_post(struct lease *lease, const char *verb, const json_t *body);

/* How long the reply to either is waited for. */
int lease_timeout_ms(const struct lease *lease);

/* In a forked child: leaves the connections to the parent. */
void lease_leave_connections(struct lease *lease);

void lease_free(struct lease **lease);
