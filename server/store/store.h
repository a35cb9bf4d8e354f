/*
 * The durable state. One thread uses a store at a time.
 *
 * Writes happen between store_begin and store_commit, and reads there see them. Every committed
 * change to a token, a run, an approval, an item or the policy enters an ordered feed, which is how
 * memory learns of it. A store_get_ function fails with ERR_NOT_FOUND, and its caller owns the row.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

struct token_row {
    int64_t number; /* given by the store, in order of minting */
    char *id;
    char *parent; /* NULL for a root token */
    char *actor;
    char *record;  /* JSON: the claims and the mint options */
    char *digest;  /* of the newest signed copy */
    char *revoked; /* why, or NULL; descendants are not marked */
    int64_t expires_s;
    int64_t revision; /* counts changes to `record` */
    int64_t runs_used;
    int64_t children_used;
    int64_t requests_used; /* counted only against a budget */
    bool owns_paths;
};

/* A run only moves down this list. */
enum run_phase { RUN_OPEN, RUN_KILLED, RUN_LOST, RUN_FINISHED };

struct run_row {
    char *id;
    char *record; /* JSON: what was admitted */
    enum run_phase phase;
};

/* An approval only moves down this list, and the first two are open. */
enum approval_state {
    APPROVAL_PENDING,
    APPROVAL_APPROVED,
    APPROVAL_USED,
    APPROVAL_DENIED,
    APPROVAL_EXPIRED,
    APPROVAL_WITHDRAWN,
};

struct approval_row {
    int64_t number; /* given by the store, in order of asking */
    char *id;
    char *record; /* JSON: the ask and its answer */
    enum approval_state state;
};

struct policy_row {
    int64_t version;
    char *document;
};

void token_row_done(struct token_row *row);
void run_row_done(struct run_row *row);
void approval_row_done(struct approval_row *row);
void policy_row_done(struct policy_row *row);

/* Everything in these four is borrowed. */
struct item_row {
    const char *kind;
    const char *name;
    const char *record; /* JSON, or NULL once it is removed */
};

struct version_row {
    int64_t version;
    int64_t at_s;
    const char *actor;
    const char *note; /* or NULL */
};

struct receipt_row {
    const char *text;
    const char *repo;
    const char *branch;
    const char *actor;
    const struct strings *commits;
    const struct strings *lineage; /* token ids */
};

struct published_row {
    const char *commit;
    const char *repo;
    const char *branch;
    const char *actor;
};

/* Each function gets a row as it is now, and may take its contents, leaving it zeroed. */
struct store_follower {
    int (*token)(void *context, struct token_row *row, struct error *err);
    int (*run)(void *context, struct run_row *row, struct error *err);
    int (*approval)(void *context, struct approval_row *row, struct error *err);
    int (*item)(void *context, const struct item_row *row, struct error *err);
    int (*policy)(void *context, struct policy_row *row, struct error *err);
    void *context;
};

struct token_filter {
    int64_t after_number;
    const char *actor; /* or NULL */
    const char *below; /* this token and its descendants, or NULL */
    int64_t limit;
};

/* A place in the feed. */
struct feed_place {
    int64_t position;
    int64_t mark;
};

/* A PostgreSQL database, and how long to wait for it. */
struct store_address {
    const char *url;
    bool is_private; /* it came by a way that may carry a password */
    int64_t patience_ms;
    int64_t lock_wait_ms; /* after which store_begin fails with ERR_CONFLICT; 0 is no limit */
};

struct store;

/* Creates the file if it is missing. Refuses a foreign, newer or damaged one, unchanged. */
MUST_USE int store_open_sqlite(const char *path, struct store **out, struct error *err);

/* The same for a store that other servers share: see peers.h. */
MUST_USE int store_open_postgres(const struct store_address *address, struct store **out,
                                 struct error *err);
bool store_is_shared(const struct store *store);

/* Whether it is a SQLite store so small that opening it has checked all of its structure. */
bool store_is_small(const struct store *store);

/* Checks the structure of a SQLite store of any size. */
MUST_USE int store_check(struct store *store, struct error *err);

/* Rewords `err` as the reason why the store is refused. Gives -1. */
int store_blame(const struct store *store, struct error *err);

/* Says that its contents are sound. Until then, closing it changes no file. */
void store_accept(struct store *store);

/* From now on, notes how far it has come: see mark.h. */
void store_keep_mark(struct store *store);

/* What a store may open outside $WRIT_HOME when it connects again. Not all of it need exist. */
struct store_needs {
    struct strings named; /* files that its settings name */
    struct strings paths; /* other files and directories */
    struct strings socket_directories;
    bool abstract_socket;
};

/* `user_home` may be NULL. */
void store_list_needs(const struct store *store, const char *user_home, struct store_needs *out);
void store_needs_done(struct store_needs *needs);

/* Copies every row of a SQLite store into an empty database, or none, and adds to *rows. */
MUST_USE int store_move(const char *path, const struct store_address *address, int64_t *rows,
                        struct error *err);

/*
 * Another connection to the same store, for another thread, and for store_read alone. Close it
 * before `store`. With PostgreSQL, open it before any other thread uses `store`.
 */
MUST_USE int store_open_reader(const struct store *store, struct store **out, struct error *err);

/*
 * Calls `run`, whose reads of `reader` see one snapshot, with all that was committed before the
 * call. It keeps no write waiting. ERR_UNREACHABLE if the database is lost.
 */
MUST_USE int store_read(struct store *reader, int (*run)(void *context, struct error *err),
                        void *context, struct error *err);

/* Whether the last store_read saw a change that store_follow has not yet delivered. */
bool store_read_is_ahead(const struct store *reader);

void store_close(struct store **store);

/*
 * store_commit returns once the transaction is durable, and fails with ERR_UNREACHABLE if it may
 * yet turn out to be. After any failure, call store_rollback.
 */
MUST_USE int store_begin(struct store *store, struct error *err);
MUST_USE int store_commit(struct store *store, struct error *err);
void store_rollback(struct store *store);

/* A part of a transaction that can be undone alone. If either fails, the whole is lost. */
MUST_USE int store_step_begin(struct store *store, struct error *err);
MUST_USE int store_step_end(struct store *store, bool keep, struct error *err);

/* The newest policy, unexpired tokens (parents first), open runs and approvals, and the feed's
 * end. */
MUST_USE int store_load(struct store *store, int64_t now_s, const struct store_follower *follower,
                        struct feed_place *place, struct error *err);
/* The changes after *place, in order. Advances it. ERR_STALE if the feed no longer has it. */
MUST_USE int store_follow(struct store *store, const struct store_follower *follower,
                          struct feed_place *place, struct error *err);

MUST_USE int store_get_setting(struct store *store, const char *name, char **out,
                               struct error *err);
MUST_USE int store_put_setting(struct store *store, const char *name, const char *value,
                               struct error *err);

/* The time at which the store last heard of the clock, or 0: see expiry.h. */
MUST_USE int store_get_time(struct store *store, int64_t *out_s, struct error *err);
MUST_USE int store_put_time(struct store *store, int64_t now_s, struct error *err);

/* Adds or replaces a small named record, or removes it if `record` is NULL. */
MUST_USE int store_put_item(struct store *store, const char *kind, const char *name,
                            const char *record, struct error *err);

MUST_USE int store_add_policy(struct store *store, const struct version_row *row,
                              const char *document, struct error *err);
MUST_USE int store_get_policy(struct store *store, int64_t version, char **document,
                              struct error *err);
/* The versions below `before`, newest first, until `visit` gives false. */
MUST_USE int store_list_policies(struct store *store, int64_t before,
                                 bool (*visit)(void *context, const struct version_row *row),
                                 void *context, struct error *err);

MUST_USE int store_add_token(struct store *store, const struct token_row *row, struct error *err);
MUST_USE int store_get_token(struct store *store, const char *id, struct token_row *out,
                             struct error *err);
/* Appends ids, oldest first, dead or alive. */
MUST_USE int store_list_tokens(struct store *store, const struct token_filter *filter,
                               struct strings *out, struct error *err);
/* Replaces the record, the digest and the expiry, and advances the revision. */
MUST_USE int store_amend_token(struct store *store, const struct token_row *row, struct error *err);
MUST_USE int store_revoke_token(struct store *store, const char *id, const char *why,
                                struct error *err);
/* Brings forward to `now_s` each later expiry up to `through_s`. */
MUST_USE int store_expire_tokens(struct store *store, int64_t now_s, int64_t through_s,
                                 struct error *err);
/* Each adds one to a token's count, and gives the new total unless that is NULL. */
MUST_USE int store_count_run(struct store *store, const char *id, int64_t *total,
                             struct error *err);
MUST_USE int store_count_request(struct store *store, const char *id, int64_t *total,
                                 struct error *err);
MUST_USE int store_count_child(struct store *store, const char *id, int64_t *total,
                               struct error *err);

/* Raises the counts of the token with the row's id to the row's, where they are less. */
MUST_USE int store_raise_counts(struct store *store, const struct token_row *row,
                                struct error *err);

/* What a caller's Idempotency-Key stands for: the body that it sent and the token it got. */
MUST_USE int store_add_mint_key(struct store *store, const char *caller, const char *key,
                                const char *body, const char *token, struct error *err);
MUST_USE int store_get_mint_key(struct store *store, const char *caller, const char *key,
                                char **body, char **token, struct error *err);

MUST_USE int store_add_run(struct store *store, const char *id, const char *record,
                           struct error *err);
MUST_USE int store_get_run(struct store *store, const char *id, struct run_row *out,
                           struct error *err);
MUST_USE int store_rewrite_open_run(struct store *store, const char *id, const char *record,
                                    struct error *err);
/* Does nothing to a run that is already as far. A `record` of NULL keeps the one it has. */
MUST_USE int store_advance_run(struct store *store, const char *id, enum run_phase phase,
                               const char *record, struct error *err);

/* Adds it, or replaces its state and record. */
MUST_USE int store_put_approval(struct store *store, const char *id, enum approval_state state,
                                const char *record, struct error *err);
MUST_USE int store_get_approval(struct store *store, const char *id, struct approval_row *out,
                                struct error *err);

MUST_USE int store_add_receipt(struct store *store, const struct receipt_row *row,
                               struct error *err);
/* The first receipt for a commit, in `repo` unless that is NULL. */
MUST_USE int store_get_receipt(struct store *store, const char *commit, const char *repo,
                               char **out, struct error *err);
/* The commits published by a token and its descendants, until `visit` gives false. */
MUST_USE int store_list_published(struct store *store, const char *token,
                                  bool (*visit)(void *context, const struct published_row *row),
                                  void *context, struct error *err);
