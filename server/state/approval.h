/* One ask and its answer. It never changes in memory: a newer row replaces it. */
#pragma once

#include "server/audit/audit.h"
#include "server/state/approval_answer.h"
#include "server/state/question.h"
#include "server/state/table.h"

#define APPROVAL_REASON_MAX_BYTES 1024
#define APPROVAL_TTL_MAX_S 86400

enum approval_scope { SCOPE_ONCE, SCOPE_TOKEN, SCOPE_ALWAYS };

/* What is asked, and by whom. Everything is borrowed. */
struct ask {
    /* Both lists start at the root, and `lineage` ends with the asker's own actor. */
    const char *token;
    const char *actor;
    struct strings ancestors;
    struct strings lineage;
    const char *run; /* if it asked by its lease, or the broker holds a request of its sandbox */

    struct question question;  /* with its `resource` as an approver is shown it */
    const char *subject;       /* from question_subject */
    const char *right;         /* if it asks for a grant (right_ask.h), and not for one use */
    const char *justification; /* for that, or NULL */

    /* Why it must ask. */
    const char *rule;
    const char *reason;
};

struct approval {
    char *id;
    int64_t sequence;
    enum approval_state state;
    struct ask ask;
    int64_t asked_s;
    int64_t expires_s;

    bool has_scope; /* it was approved, whatever has become of it since */
    enum approval_scope scope;
    struct approval_answer answer;
    const char *used_by; /* the run that used it up, or NULL */

    struct strings storage; /* of the texts above. It owns the lists too. */

    /* Not stored, and set by whichever thread answers the asker. */
    _Atomic int64_t heard_ms;
    _Atomic int64_t judged_version; /* the last at which it was still an ask */
    int64_t shared_ms;              /* for presence.c */
    struct table_link by_id;
};

const char *approval_state_name(enum approval_state state);
MUST_USE int approval_scope_parse(const char *name, enum approval_scope *out, struct error *err);

MUST_USE int approval_from_row(const struct approval_row *row, struct approval **out,
                               struct error *err);

/* As the transaction sees it. The caller owns *out. */
MUST_USE int approval_fetch(struct store *store, const char *id, struct approval **out,
                            struct error *err);

MUST_USE json_t *approval_to_json(const struct approval *approval);

/* The part of that object which is known before it has an id. */
MUST_USE json_t *ask_to_json(const struct ask *ask);

/* Approved for a token or for always. */
bool approval_stands(const struct approval *approval);

/* Stores a pending one, with an audit record. The caller owns *out. */
MUST_USE int approval_add(struct store *store, const struct author *author, const struct ask *ask,
                          int64_t expires_s, struct approval **out, struct error *err);

/* Each pointer may be NULL, which leaves that as it is. */
struct approval_change {
    enum approval_state state;
    enum approval_scope scope; /* for APPROVAL_APPROVED */
    const struct approval_answer *answer;
    const char *used_by;
};

/* Stores the change with an audit record, and replaces *approval, which the caller owns. */
MUST_USE int approval_advance(struct store *store, const struct author *author,
                              struct approval **approval, struct approval_change change,
                              struct error *err);

/* approval_advance to a state in which it is of no more use, saying who ended it and why. */
MUST_USE int approval_close(struct store *store, const struct author *author,
                            struct approval **approval, enum approval_state state,
                            const char *reason, struct error *err);

/* Without an authority. `reason` may be NULL. */
struct approval_answer approval_answer_by(const struct author *author, const char *reason);

void approval_free(struct approval **approval);
