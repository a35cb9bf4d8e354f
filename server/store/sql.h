/* What the store's files share. Nothing outside this folder includes it. */
#pragma once

#include "server/store/drivers/database.h"
#include "server/store/store.h"

struct store {
    struct database *database;
    bool shared;
    _Atomic int64_t followed; /* this process has read the feed up to here */
    int64_t trimmed;

    /* For a reader. It connects again whenever `writer` has, as that may be to another host. */
    const struct store *writer;
    _Atomic int64_t reconnections;
    int64_t seen; /* the end of the feed, in its last snapshot */

    /* A token's id for each child that its `children_used` will gain at the commit. */
    struct strings uncounted_parents;
    size_t uncounted_before_step;

    /* For SQLite. */
    char *path;
    int mark_fd;
    bool is_small;
};

MUST_USE struct store *store_new(void);

MUST_USE int store_save_child_counts(struct store *store, struct error *err);

#define SELECT(name, store, ...) \
    CLEANUP(query_done) struct query name = QUERY((store)->database, __VA_ARGS__)
#define WRITE(store, err, ...) EXECUTE(err, (store)->database, __VA_ARGS__)

/* Each function reads the current row of the query above it. */
#define TOKENS                                                                         \
    "SELECT number, id, parent, actor, record, digest, revoked, expires_at, revision," \
    " runs_used, children_used, owns_paths, requests_used FROM tokens"
struct token_row token_of(const struct query *query);

#define RUNS "SELECT id, record, phase FROM runs"
struct run_row run_of(const struct query *query);

#define APPROVALS "SELECT number, id, record, state FROM approvals"
struct approval_row approval_of(const struct query *query);
