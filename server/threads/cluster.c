#include "server/threads/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/common/log.h"
#include "server/state/presence.h"
#include "server/store/peers.h"

#define RENEWALS_PER_PERIOD 4
#define ROUND_MS 250

/* Beyond a period: long enough for a holder that hangs to be cut off. */
#define LOCK_PATIENCE_MS 15000

#define LOST "the server has lost its database"

struct cluster {
    struct store *store;
    struct state *state;
    char *id;
    int64_t max_lag_ms;
    struct peers_news news;
    int64_t renewal_due_ms;
    int64_t round_due_ms;
    int64_t reported;  /* how far we have said that we have read */
    int64_t confirmed; /* how far all have */
    int64_t asked;     /* our position when we last looked at theirs */
    bool lost;
    struct error cause; /* the last that was logged */
};

struct cluster *cluster_new(struct store *store, struct state *state, const char *id,
                            int64_t max_lag_ms)
{
    struct cluster *cluster = xcalloc(1, sizeof(*cluster));
    *cluster = (struct cluster){store, state, xstrdup(id), .max_lag_ms = max_lag_ms};
    state->current_until_ms = 0;
    return cluster;
}

int cluster_socket(const struct cluster *cluster)
{
    return peers_socket(cluster->store);
}

static void stop_answering(struct cluster *cluster)
{
    cluster->state->current_until_ms = 0;
    cluster->state->runs_affected = true;
    cluster->renewal_due_ms = 0;
}

static int lose(struct cluster *cluster, struct error *err)
{
    /* What keeps it away, such as a changed password, is seldom what took it away. */
    if (!cluster->lost || strcmp(cluster->cause.message, err->message) != 0)
        log_line("answering nothing until the database is back: %s", err->message);
    cluster->cause = *err;
    cluster->lost = true;
    cluster->news.changed = cluster->news.reported = false;
    cluster->round_due_ms = clock_steady_ms() + ROUND_MS;
    stop_answering(cluster);
    peers_disconnect(cluster->store);
    return error_set(err, ERR_UNREACHABLE, LOST);
}

static int take_news(struct cluster *cluster, struct error *err)
{
    int result = peers_listen(cluster->store, &cluster->news, err);
    presence_take(cluster->state, &cluster->news.heard);
    strings_done(&cluster->news.heard);
    return result;
}

bool cluster_listen(struct cluster *cluster)
{
    struct error err;
    if (!cluster->lost && take_news(cluster, &err) < 0)
        lose(cluster, &err);
    return cluster->news.changed || cluster->news.reported ||
           clock_steady_ms() >= cluster->round_due_ms;
}

static int follow(struct cluster *cluster, struct error *err)
{
    if (state_follow(cluster->state, cluster->store, err) == 0)
        return 0;
    if (err->code == ERR_UNREACHABLE)
        return -1;
    log_line("loading everything again: %s", err->message);
    stop_answering(cluster);
    cluster->confirmed = cluster->asked = 0;
    return state_reload(cluster->state, cluster->store, err);
}

static int renew(struct cluster *cluster, struct error *err)
{
    struct state *state = cluster->state;
    int64_t started_ms = clock_steady_ms();
    cluster->renewal_due_ms = started_ms + cluster->max_lag_ms / RENEWALS_PER_PERIOD;
    if (peers_renew(cluster->store, cluster->id, state->place.position, cluster->max_lag_ms, err) <
            0 ||
        follow(cluster, err) < 0)
        return -1;
    if (!state_is_current(state))
        presence_restart(state);
    state->current_until_ms = started_ms + cluster->max_lag_ms;
    return 0;
}

static int report(struct cluster *cluster, struct error *err)
{
    if (cluster->reported == cluster->state->place.position)
        return 0;
    cluster->reported = cluster->state->place.position;
    return peers_report(cluster->store, cluster->id, cluster->reported, err);
}

static int tell_heard(struct cluster *cluster, struct error *err)
{
    CLEANUP(strings_done) struct strings ids = {0};
    presence_collect(cluster->state, &ids);
    return peers_tell_heard(cluster->store, &ids, err);
}

static int keep_up(struct cluster *cluster, struct error *err)
{
    bool changed = cluster->news.changed;
    bool round = clock_steady_ms() >= cluster->round_due_ms;
    if (cluster->news.reported || round)
        cluster->asked = 0;
    if (round)
        cluster->round_due_ms = clock_steady_ms() + ROUND_MS;
    cluster->news.changed = cluster->news.reported = false;

    /* The feed comes first, so that a server which cannot read it keeps nobody waiting. */
    if (((changed || round) && follow(cluster, err) < 0) ||
        (clock_steady_ms() >= cluster->renewal_due_ms && renew(cluster, err) < 0) ||
        report(cluster, err) < 0 || (round && tell_heard(cluster, err) < 0))
        return lose(cluster, err);
    return 0;
}

void cluster_keep_up(struct cluster *cluster)
{
    struct error err;
    if (!cluster_listen(cluster))
        return;
    if (cluster->lost && peers_connect(cluster->store, &err) < 0) {
        lose(cluster, &err);
    } else if (keep_up(cluster, &err) == 0 && cluster->lost) {
        cluster->lost = false;
        log_line("the database is back");
    }
}

int cluster_begin(struct cluster *cluster, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + cluster->max_lag_ms + LOCK_PATIENCE_MS;
    while (!cluster->lost) {
        if (store_begin(cluster->store, err) == 0 &&
            state_follow(cluster->state, cluster->store, err) == 0 && take_news(cluster, err) == 0)
            return 0;
        store_rollback(cluster->store);
        if (err->code != ERR_CONFLICT && err->code != ERR_STALE)
            return lose(cluster, err);
        if (clock_steady_ms() >= deadline_ms)
            return error_set(err, ERR_UNREACHABLE, "something else holds the database's lock");
        if (cluster_end(cluster, err) < 0)
            return -1;
    }
    return error_set(err, ERR_UNREACHABLE, LOST);
}

int cluster_end(struct cluster *cluster, struct error *err)
{
    cluster_listen(cluster);
    if (cluster->lost)
        return error_set(err, ERR_UNREACHABLE, LOST);
    cluster->news.changed = true;
    return cluster->state->policy ? keep_up(cluster, err) : 0;
}

int cluster_has_reached(struct cluster *cluster, int64_t position)
{
    int64_t slowest = cluster->state->place.position;
    if (cluster->lost || position > slowest)
        return -1;
    if (position > cluster->confirmed && position > cluster->asked) {
        struct error err;
        cluster->asked = slowest;
        if (peers_find_slowest(cluster->store, cluster->id, &slowest, &err) < 0)
            return lose(cluster, &err);
        cluster->confirmed = slowest;
    }
    return position <= cluster->confirmed;
}

void cluster_free(struct cluster **cluster)
{
    struct cluster *leaving = TAKE(*cluster);
    if (!leaving)
        return;
    struct error err;
    stop_answering(leaving);
    if (!leaving->lost && peers_leave(leaving->store, leaving->id, &err) < 0)
        log_line("cannot tell the other servers that this one is stopping: %s", err.message);
    free(leaving->id);
    free(leaving);
}
