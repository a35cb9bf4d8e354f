/* An admitted run. It names its token by id, so it can outlast that token's entry. */
#pragma once

#include "base/json.h"
#include "policy/rules/rights.h"
#include "server/state/approval_answer.h"
#include "server/state/table.h"
#include "server/store/store.h"

/* What a run needs: exec, worktree, sandbox and team. */
#define RUN_NEEDS 4

/* How the ask on one of those was lifted. It is zero if there was none. */
struct run_lift {
    bool forced;
    const char *approval; /* or by the one with this id, which had that answer */
    struct approval_answer answer;
};

struct run_port {
    uint16_t port;
    uint16_t host_port;
};

struct run_ports {
    struct run_port *items;
    size_t count;
};

struct run {
    char *id;
    enum run_phase phase;
    char *token;
    struct strings ancestors;
    char *actor;
    int64_t started_s;
    bool single_run;

    /* What was asked for. The last six may be NULL. */
    struct strings command; /* empty when there is a shell line, and in a session's own run */
    char *worktree;
    char *backend;
    char *shell;
    char *repo;
    char *team;
    char *parent_run;
    char *directory;
    char *session;

    struct rights project; /* of the repository's writ.json, as it was at admission */
    bool force;
    struct run_lift lifts[RUN_NEEDS];
    struct strings lift_texts; /* from which those borrow */
    struct run_ports ports;    /* as its executor last told */

    /* Not stored, and set by whichever thread answers the run. */
    _Atomic int64_t heard_ms;
    _Atomic bool has_left;           /* it has told of its end, and the store could not take that */
    _Atomic uint64_t held_told;      /* which of its requests its executor knows to be held */
    _Atomic int64_t allowed_version; /* the last at which admission_review passed */
    int64_t shared_ms;               /* for presence.c */
    struct table_link by_id;
};

/* Reads what was asked for from an untrusted object. The caller owns *out. */
MUST_USE int run_from_request(const json_t *request, struct run **out, struct error *err);

MUST_USE int run_from_row(const struct run_row *row, struct run **out, struct error *err);
MUST_USE int run_fetch(struct store *store, const char *id, struct run **out, struct error *err);
MUST_USE int run_store(struct store *store, const struct run *run, struct error *err);

/* `action` is one that a run needs. The second copies the lift's texts. */
const struct run_lift *run_lift_of(const struct run *run, const char *action);
void run_note_lift(struct run *run, const char *action, const struct run_lift *lift);

/* Takes the untrusted "ports" of `request`, and stores the run with them if it is still open. */
MUST_USE int run_set_ports(struct store *store, struct run *run, const json_t *request,
                           struct error *err);

/* Stores it as lost or finished, without its command, which need no longer be judged. */
MUST_USE int run_end(struct store *store, const struct run *run, enum run_phase phase,
                     struct error *err);

/* The run object of the API, without its state. Its command is redacted. */
MUST_USE json_t *run_to_json(const struct run *run);

/* Whether it is the run of a session's sandbox, and not that of a command. */
bool run_is_session(const struct run *run);

/* Whether its token is `id` or a descendant of that. */
bool run_within(const struct run *run, const char *id);

/* Whether it has not been heard from for `period_ms`. */
bool run_silent_for(const struct run *run, int64_t period_ms);

void run_free(struct run **run);
