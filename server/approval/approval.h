/* One ask and its answer. It never changes in memory: a newer row replaces it. */
#pragma once

#include "server/audit/audit.h"
#include "server/state/question.h"

#define APPROVAL_REASON_MAX_BYTES 1024
#define APPROVAL_TTL_MAX_S 86400

enum scope { SCOPE_ONCE, SCOPE_TOKEN, SCOPE_ALWAYS };

struct approval {
    char *id;
    int64_t sequence;
    enum approval_state state;
    json_t *record; /* the API's object, without the three above */

    /* Who asked. Both lists start at the root, and `lineage` ends with the asker's own actor. */
    char *token;
    struct strings ancestors;
    struct strings lineage;
    char *run; /* if it asked by its lease, or the broker holds a request of its sandbox */

    struct question question; /* whose strings belong to `storage` */
    struct strings storage;
    const char *subject; /* from question_subject */
    const char *right;   /* if it asks for a grant (right_ask.h), and not for one use */
    int64_t expires_s;

    enum scope scope;
    const json_t *answer; /* in `record`, or NULL */

    /* Not stored, and set by whichever thread answers the asker. */
    _Atomic int64_t heard_ms;
    _Atomic int64_t judged_version; /* the last at which it was still an ask */
    int64_t shared_ms;              /* for presence.c */
};

const char *approval_state_name(enum approval_state state);
MUST_USE int approval_scope_parse(const char *name, enum scope *out, struct error *err);

MUST_USE int approval_from_row(const struct approval_row *row, struct approval **out,
                               struct error *err);

/* As the transaction sees it. The caller owns *out. */
MUST_USE int approval_fetch(struct store *store, const char *id, struct approval **out,
                            struct error *err);

MUST_USE json_t *approval_to_json(const struct approval *approval);

/* Approved for a token or for always. */
bool approval_stands(const struct approval *approval);

/*
 * Moves it to `state`, with an audit record, and replaces *approval, which the caller owns, with
 * the result. Takes the reference to `members`, which are set in its record and may be NULL.
 */
MUST_USE int approval_advance(struct store *store, const struct author *author,
                              struct approval **approval, enum approval_state state,
                              json_t *members, struct error *err);

/* approval_advance to a state in which it is of no more use, saying who ended it and why. */
MUST_USE int approval_close(struct store *store, const struct author *author,
                            struct approval **approval, enum approval_state state,
                            const char *reason, struct error *err);

/* The start of an `answer`. `reason` may be NULL. */
MUST_USE json_t *approval_answer_new(const struct author *author, const char *reason);

void approval_free(struct approval **approval);
