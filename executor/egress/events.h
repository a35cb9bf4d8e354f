/*
 * What the processes of egress tell the supervisor, over one channel, and what it makes of that in
 * the report and on standard error. Each message is small enough to arrive in one piece.
 */
#pragma once

#include "executor/protocol/caller.h"
#include "executor/protocol/report.h"

#define EGRESS_EVENTS_MAX_HOSTS 1000 /* in a report */
#define EGRESS_EVENTS_MAX_NOTICES 50

/* Each counts one attempt to reach `host`. ERR_DENIED and ERR_NEEDS_APPROVAL are refusals. */
void egress_event_of_connection(int news, const char *host);
void egress_event_of_failure(int news, const char *host, const struct error *why);

/* For the dispatcher, which must be free to cut connections: dropped if it would have to wait. */
void egress_event_offer_failure(int news, const char *host, const struct error *why);

/* An attempt waits for the approval with this id. */
void egress_event_of_ask(int news, const char *host, const char *approval);

/* What the supervisor has heard so far. The zero value is nothing. */
struct egress_events {
    struct host_use *hosts;
    size_t host_count;
    size_t notices;
};

/* In the supervisor: takes one message. False once every sender has gone. */
bool egress_events_take(int news, struct egress_events *digest, const struct caller *caller,
                        struct denials *denials);

void egress_events_done(struct egress_events *digest);
