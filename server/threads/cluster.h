/*
 * One server's part among several on a shared store. For the writer's thread alone.
 *
 * A server may answer from memory only for `max_lag_ms` at a time. It first records that period in
 * the store, and then reads the feed to its end. A change is acknowledged once every server whose
 * period has not ended has read it. So no server that answers lacks an acknowledged change.
 */
#pragma once

#include "server/state/state.h"

struct cluster;

/* No other running server may have the same `id`. */
MUST_USE struct cluster *cluster_new(struct store *store, struct state *state, const char *id,
                                     int64_t max_lag_ms);

/* Readable when there may be news, and -1 while the database is lost. */
int cluster_socket(const struct cluster *cluster);

/*
 * Takes the news that has come. True if it calls for cluster_keep_up, or memory is due a reading.
 */
bool cluster_listen(struct cluster *cluster);

/*
 * Reads the feed, renews the period, and tells the others. After a failure the state is not
 * current, until a later call has connected again.
 */
void cluster_keep_up(struct cluster *cluster);

/* store_begin, after which memory has all that was committed and nobody else can write. */
MUST_USE int cluster_begin(struct cluster *cluster, struct error *err);

/* After each transaction, however it ended: cluster_keep_up, but it never connects. */
MUST_USE int cluster_end(struct cluster *cluster, struct error *err);

/* 1 if every server that may answer has read the feed this far, 0 if not yet, -1 if it is lost. */
int cluster_has_reached(struct cluster *cluster, int64_t position);

/* Leaves, so that the others do not wait for it. */
void cluster_free(struct cluster **cluster);
