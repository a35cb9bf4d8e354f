/* One running writd: its parts, and the order in which they start and stop. */
#pragma once

#include "server/common/log.h"
#include "server/common/metrics.h"
#include "server/confinement/confinement.h"
#include "server/housekeeping/audit_maintenance.h"
#include "server/housekeeping/pending_file.h"
#include "server/http/http.h"
#include "server/keys/spent_proofs.h"
#include "server/options.h"
#include "server/state/identity.h"
#include "server/threads/subscribers.h"
#include "server/threads/waiters.h"
#include "server/threads/writer.h"

/* For the writer's thread alone. */
struct housekeeping {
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
    struct housekeeping housekeeping;
    struct pending_file unsaved_file;
    struct spent_proofs *spent_proofs;
    struct digest_cache *digest_cache;
    struct audit_maintenance audit_maintenance;
    struct subscribers subscribers;
    struct metrics metrics;
    struct writer *writer;
    struct waiters *waiters;
    struct background_jobs *background_jobs;
    struct journal *journal;
    struct rate_limiter *token_limiter; /* each may be NULL */
    struct rate_limiter *failure_limiter;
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
