/* One running writd: its parts, and the order in which they start and stop. */
#pragma once

#include "server/audit/keeper.h"
#include "server/audit/subscribers.h"
#include "server/confinement/confinement.h"
#include "server/http/http.h"
#include "server/keys/identity.h"
#include "server/keys/spent_proofs.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/state/pending_file.h"
#include "server/threads/waiters.h"
#include "server/threads/writer.h"

/* For the writer's thread alone. */
struct upkeep {
    char *admin_id;         /* of the token that belongs in admin.token */
    size_t successors_held; /* tokens that wait to go there */
    int64_t last_round_ms;
    int64_t next_sweep_ms;
    struct log_topic failures;
};

/* Set before any request arrives. Only the keys, and `state` to `metrics`, change from then on. */
struct server {
    struct server_options options;
    char *home;         /* $WRIT_HOME, with links resolved */
    char *home_alias;   /* the same as it was given */
    char *user_home;    /* for a root token that names none; may be NULL */
    char *managed_path; /* or NULL */
    const struct confinement *confinement;
    int lock_fd;
    int64_t started_s;
    struct strings urls; /* of the TCP listeners; the writer's thread may add one */
    pthread_mutex_t urls_mutex;
    struct identity identity;
    struct store *store;  /* for the writer's thread alone */
    struct store *reader; /* the same store, for the reader's thread alone */
    struct state state;
    struct upkeep upkeep;
    struct pending_file unsaved_file;
    struct spent_proofs *spent_proofs;
    struct keeper keeper;
    struct subscribers subscribers;
    struct metrics metrics;
    struct writer *writer;
    struct waiters *waiters;
    struct background_jobs *background_jobs;
    struct journal *journal;
    struct limiter *token_limiter; /* each may be NULL */
    struct limiter *failure_limiter;
    struct broker *broker;
    struct http *http;
    struct certificate *certificate; /* or NULL */
};

/* Returns once the process is confined, and the socket is there and answers. */
MUST_USE int server_start(const struct server_options *options, struct confinement *confinement,
                          struct server **out, struct error *err);

/*
 * Call it every WRITER_TICK_MS. False if the home has been removed, so that the server must stop.
 */
bool server_tick(struct server *server);

/* Answers the requests that it has taken, and then stops. */
void server_free(struct server **server);
