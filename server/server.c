#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/reserve.h"
#include "base/system/unix_socket.h"
#include "server/api/api.h"
#include "server/audit/audit.h"
#include "server/broker/broker.h"
#include "server/common/lock.h"
#include "server/housekeeping/expiry.h"
#include "server/housekeeping/housekeeping.h"
#include "server/housekeeping/pending_revocations.h"
#include "server/keys/admin_token.h"
#include "server/learning/journal.h"
#include "server/policy/managed_policy.h"
#include "server/policy/policy_defaults.h"
#include "server/state/digest_cache.h"
#include "server/store/storage.h"
#include "server/threads/background_jobs.h"
#include "server/threads/cluster.h"

static int find_homes(struct server *server, struct error *err)
{
    CLEANUP(string_free) char *given = NULL;
    if (home_of_writ(&given, err) < 0 || home_of_writ_prepare(&server->home, err) < 0)
        return -1;
    server->home_alias = path_normalize(given);
    struct error ignored;
    if (home_of_user(&server->user_home, &ignored) < 0)
        server->user_home = NULL;
    return 0;
}

static int install(struct job *job, struct error *err)
{
    struct store *store = job->context;
    CLEANUP(identity_done) struct identity rival = {0};
    if (identity_load(store, &rival, err) == 0)
        return 0; /* another server was first */
    CLEANUP(string_free) char *earlier = NULL;
    if (store_get_policy(store, 1, &earlier, err) == 0) {
        error_format(err, ERR_SYSTEM, "the database is damaged: it has no issuer");
        return store_blame(store, err);
    }
    struct author author = author_system();
    if (identity_create(store, err) < 0 ||
        audit_write(store, &author, "server.install", NULL, NULL, err) < 0)
        return -1;
    return policy_defaults_install(store, &author, err);
}

/* The latest `iat` of a DPoP proof that an earlier process, or one beside this, may accept. */
static int64_t others_take_proofs_until(const struct server *server, bool is_new)
{
    if (store_is_shared(server->store))
        return INT64_MAX;
    return is_new ? 0 : clock_now_s() + PROOF_SKEW_S;
}

static int read_state(struct server *server, struct error *err)
{
    struct state *state = &server->state;
    state->identity = &server->identity;
    if (state_load(state, server->store, err) < 0)
        return -1;
    if (server->identity.key_number == 0)
        return error_set(err, ERR_SYSTEM, "the database is damaged: it has no signing key");
    /* In a larger store, a bad record is found when its token is used, and refuses that alone. */
    for (size_t i = 0; store_is_small(server->store) && i < state->tokens.count; i++)
        if (token_entry_open(state->tokens.items[i], err) < 0)
            return -1;
    return 0;
}

static int open_store(struct server *server, struct error *err)
{
    if (storage_open(server, err) < 0)
        return -1;
    struct cluster *cluster = NULL;
    if (server->options.store) {
        CLEANUP(string_free) char *id = lock_name(server->lock_fd);
        cluster = cluster_new(server->store, &server->state, id, server->options.max_lag_ms);
    }
    server->writer = writer_new(server->store, &server->state, cluster);
    return 0;
}

/* Writes nothing to an existing installation until all of it has been read. */
static int load(struct server *server, struct error *err)
{
    if (open_store(server, err) < 0)
        return -1;
    server->digest_cache = digest_cache_new();
    server->journal = journal_new(server->writer, server->store);
    bool is_new = identity_load(server->store, &server->identity, err) < 0;
    server->spent_proofs = spent_proofs_new(others_take_proofs_until(server, is_new));
    if (is_new && err->code != ERR_NOT_FOUND)
        return store_blame(server->store, err);
    if (is_new && (writer_transact(server->writer, install, server->store, err) < 0 ||
                   identity_load(server->store, &server->identity, err) < 0))
        return -1;
    bool managed_changed = false;
    if (managed_policy_load(server, &managed_changed, err) < 0)
        return -1;
    if (read_state(server, err) < 0)
        return store_blame(server->store, err);
    store_accept(server->store);
    store_keep_mark(server->store);
    reserve_fill(server->home);
    if (pending_revocations_load(server, err) < 0 ||
        (managed_changed && managed_policy_remember(server, err) < 0) ||
        policy_defaults_upgrade(server, err) < 0)
        return -1;
    return expiry_start(server, err);
}

static int open_tcp(struct server *server, struct error *err)
{
    char *url = NULL;
    const struct server_options *options = &server->options;
    if (options->tls_cert &&
        certificate_open(options->tls_cert, options->tls_key, &server->certificate, err) < 0)
        return -1;
    int fd = listener_open(&options->address, server->certificate ? "https" : "http", &url, err);
    if (fd >= 0)
        strings_adopt(&server->urls, url);
    return fd;
}

/* Under another name at first, so that whoever sees the socket can connect to it. */
static int serve_socket(struct server *server, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(server->home, HOME_SOCKET);
    CLEANUP(string_free) char *draft = path_join(server->home, ".writd.new");
    int fd = unix_socket_listen(draft, err);
    if (fd < 0 || http_listen(server->http, fd, NULL, err) < 0)
        return -1;
    if (rename(draft, path) < 0)
        return error_errno(err, "cannot create %s", path);
    return 0;
}

static void remove_socket(const struct server *server)
{
    /* If the home was removed and made again, the socket there is another server's. */
    if (!lock_is_held(server->lock_fd))
        return;
    CLEANUP(string_free) char *path = path_join(server->home, HOME_SOCKET);
    unlink(path);
}

int server_start(const struct server_options *options, struct confinement *confinement,
                 struct server **out, struct error *err)
{
    CLEANUP(server_free) struct server *server = xcalloc(1, sizeof(*server));
    server->options = *options;
    server->confinement = confinement;
    server->lock_fd = server->unsaved_file.fd = -1;
    server->started_s = clock_now_s();
    pthread_mutex_init(&server->urls_mutex, NULL);
    state_init(&server->state);
    server->broker = broker_new(server);
    if (find_homes(server, err) < 0 || lock_take(server->home, &server->lock_fd, err) < 0)
        return -1;
    remove_socket(server);

    CLEANUP(fd_close) int tcp_fd = options->listen ? open_tcp(server, err) : -1;
    if ((options->listen && tcp_fd < 0) || load(server, err) < 0 ||
        store_open_reader(server->store, &server->reader, err) < 0 ||
        confinement_enter(confinement, server, err) < 0 || admin_token_restore(server, err) < 0 ||
        background_jobs_start(&server->background_jobs, err) < 0 ||
        waiters_start(&server->state, &server->waiters, err) < 0 ||
        writer_start(server->writer, (struct writer_chore){housekeeping_run, server}, err) < 0)
        return -1;

    server->token_limiter = limiter_new(options->token_rate);
    server->failure_limiter = limiter_new(options->failure_rate);
    struct http_handler handler = api_handler(server);
    server->http = http_new(&handler, options->request_timeout_ms);
    if ((options->listen &&
         http_listen(server->http, TAKE_FD(tcp_fd), server->certificate, err) < 0) ||
        serve_socket(server, err) < 0)
        return -1;
    *out = TAKE(server);
    return 0;
}

bool server_tick(struct server *server)
{
    http_reap(server->http);
    if (server->certificate)
        certificate_refresh(server->certificate);
    return lock_is_held(server->lock_fd);
}

void server_free(struct server **server)
{
    struct server *stopping = TAKE(*server);
    if (!stopping)
        return;
    remove_socket(stopping);
    if (stopping->waiters)
        waiters_hurry(stopping->waiters);
    broker_hurry(stopping->broker);
    stopping->subscribers.dismissed = true;
    http_free(&stopping->http);
    certificate_free(&stopping->certificate);
    struct error err;
    if (stopping->journal && journal_drain(stopping->journal, &err) < 0)
        log_line("the last decisions were not kept: %s", err.message);
    writer_free(&stopping->writer);
    background_jobs_free(&stopping->background_jobs);
    subscribers_done(&stopping->subscribers);
    flood_done(&stopping->audit_maintenance.flood);
    broker_free(&stopping->broker);
    waiters_free(&stopping->waiters);
    journal_free(&stopping->journal);
    store_close(&stopping->reader);
    store_close(&stopping->store);
    fd_close(&stopping->unsaved_file.fd);
    fd_close(&stopping->lock_fd);

    state_done(&stopping->state);
    digest_cache_free(&stopping->digest_cache);
    spent_proofs_free(&stopping->spent_proofs);
    identity_done(&stopping->identity);
    strings_done(&stopping->urls);
    free(stopping->housekeeping.admin_id);
    free(stopping->token_limiter);
    free(stopping->failure_limiter);
    free(stopping->managed_path);
    free(stopping->user_home);
    free(stopping->home_alias);
    free(stopping->home);
    free(stopping);
}
