/*
 * What decisions need, in memory: the policy, items, unexpired tokens, and open runs and approvals.
 *
 * It changes by following the store's feed, so it never allows what was not committed. It may know
 * of a token's end before the store does: see expiry.h and pending_revocations.h. Only the writer's
 * thread changes it, and that thread reads it freely. Any other reads it under READING.
 */
#pragma once

#include <pthread.h>

#include "server/state/approval.h"
#include "server/state/identity.h"
#include "server/state/run.h"
#include "server/state/table.h"
#include "server/state/token_entry.h"

struct token_entries {
    struct token_entry **items;
    size_t count;
};

struct approvals {
    struct approval **items; /* oldest first */
    size_t count;
    struct hash_table by_id;
    int64_t given; /* grows with each that comes to stand */
};

struct state {
    pthread_rwlock_t lock;
    _Atomic int64_t current_until_ms; /* see cluster.h; needs no lock */
    struct identity *identity;        /* borrowed, to be given its keys; set before state_load */
    int64_t reloads;          /* after one, a version may stand for other contents than before */
    _Atomic int64_t latest_s; /* tokens are judged by this, while the clock is behind it */
    int64_t saved_s;          /* the latest that the store knows of */
    _Atomic bool has_unsaved; /* needs no lock */
    json_t *unsaved;          /* revocations and kills, for pending_revocations.c */

    /* state_reload replaces everything from here on. */
    struct policy *policy;
    struct policy *managed;      /* or NULL; set before state_load, and constant from then on */
    int64_t managed_revision;    /* counts the starts that found it changed */
    struct token_entries tokens; /* oldest first, so parents come before children */
    struct hash_table tokens_by_id;
    struct hash_table tokens_by_digest;
    struct hash_table runs_by_id;
    struct run **runs; /* oldest first */
    size_t run_count;
    struct approvals approvals;
    json_t *items; /* by kind, and then by name */

    /* For the writer's thread alone. */
    struct token_entries owners; /* those with owned paths */
    size_t next_to_close;
    int64_t next_expiry_s;
    struct feed_place place;
    bool runs_affected;
    bool items_changed;
    struct policy *expected; /* or NULL */
};

void state_init(struct state *state);
void state_done(struct state *state);

MUST_USE int state_load(struct state *state, struct store *store, struct error *err);

/*
 * Applies what has been committed since, once it is loaded. Sets `runs_affected` if a waiting reply
 * may have to know.
 */
MUST_USE int state_follow(struct state *state, struct store *store, struct error *err);

/* Takes a policy that has just been stored, so that state_follow need not build it again. */
void state_expect_policy(struct state *state, struct policy *policy);

/* Loads afresh, and only then replaces what it had. */
MUST_USE int state_reload(struct state *state, struct store *store, struct error *err);

/* Whether it is known to hold every change that any server has acknowledged. From any thread. */
bool state_is_current(const struct state *state);
MUST_USE int state_require_current(const struct state *state, struct error *err);

/* Whether the store must hear of some token's end before it takes another change. */
bool state_is_ahead(const struct state *state);

/* Raises `latest_s` to `now_s`, and gives it. Readers may call it at the same time. */
int64_t state_see_time(const struct state *state, int64_t now_s);

/* Lowers it, once the store has `now_s` and has ended what had expired. */
void state_go_back(struct state *state, int64_t now_s);

/* Ends a token in memory alone. */
void state_revoke_unsaved(struct state *state, struct token_entry *entry, const char *why);

/* The same for a run. */
void state_kill_unsaved(struct state *state, struct run *run);

/* Frees the tokens that have expired. */
void state_sweep(struct state *state, int64_t now_s);

/*
 * A parsed record is twice the size of its text. Each call looks at a part of them for idle ones.
 */
void state_close_idle(struct state *state);

/*
 * Visits the tokens whose numbers are above `after`, oldest first, until `visit` gives false. It
 * takes the read lock itself, for a few at a time, so that no change waits for the whole list.
 */
void state_scan_tokens(struct state *state, int64_t after,
                       bool (*visit)(void *context, const struct token_entry *entry),
                       void *context);

/* Replaces *text with the policy's, and gives its version. It takes the lock in the same way. */
int64_t state_copy_policy(struct state *state, struct buf *text);

/*
 * Waits, without the lock, until memory has all that the reader's last store_read saw. So whoever
 * is shown a change, as in the audit log, finds it in force. Fails as state_require_current does.
 */
MUST_USE int state_await_read(const struct state *state, const struct store *reader,
                              struct error *err);

/* Finds a live token and opens it. Fails with ERR_EXPIRED or ERR_REVOKED. */
MUST_USE int state_live_token(const struct state *state, const char *id, int64_t now_s,
                              struct token_entry **out, struct error *err);

/* A token that has left memory has expired. */
enum token_state state_of_token(const struct state *state, const char *id, int64_t now_s);

/*
 * Borrows the records of one kind, by name. NULL, which jansson reads as empty, if there is none.
 */
json_t *state_items(const struct state *state, const char *kind);

/* Grows with each change to the policy or to the token's chain, and survives a restart. */
int64_t state_version(const struct state *state, const struct token_entry *entry);

/* Holds the read lock to the end of the scope. It must not be nested. */
#define READING(shared) \
    CLEANUP(state_unlock) __attribute__((unused)) struct state *reading_ = state_lock(shared)
struct state *state_lock(struct state *state);
void state_unlock(struct state **state);
