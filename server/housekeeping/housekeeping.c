#include "server/housekeeping/housekeeping.h"

#include "base/clock.h"
#include "base/system/reserve.h"
#include "server/approval/closing.h"
#include "server/backup/revocations.h"
#include "server/broker/broker.h"
#include "server/housekeeping/expiry.h"
#include "server/housekeeping/pending_revocations.h"
#include "server/keys/admin_token.h"
#include "server/learning/journal.h"
#include "server/state/changes.h"

#define ABANDONED_AFTER_LEASES 4
#define LOST_AFTER_LEASES 8

/* A sweep walks every token, so the more there are, the rarer it is. */
#define SWEEP_MIN_INTERVAL_MS 1000
#define SWEEP_TOKENS_PER_MS 20

static bool token_is_live(const struct server *server, const struct run *run)
{
    return state_of_token(&server->state, run->token, clock_now_s()) == TOKEN_LIVE;
}

/* The one run of a single_run token has gone, and nothing else would free what the token owns. */
static bool is_abandoned(const struct server *server, const struct run *run)
{
    return run->single_run &&
           run_silent_for(run, ABANDONED_AFTER_LEASES * server->options.lease_ms) &&
           token_is_live(server, run);
}

static bool is_lost(const struct server *server, const struct run *run)
{
    return run_silent_for(run, LOST_AFTER_LEASES * server->options.lease_ms) &&
           (run->phase == RUN_KILLED || !token_is_live(server, run));
}

static int close_silent_runs(struct job *job, struct error *err)
{
    struct server *server = job->context;
    struct author author = author_system();
    for (size_t i = 0; i < server->state.run_count; i++) {
        const struct run *run = server->state.runs[i];
        const struct token_entry *entry = table_find(&server->state.tokens_by_id, run->token);
        if ((is_abandoned(server, run) || is_lost(server, run)) &&
            change_lose_run(server->store, &author, run, entry, err) < 0)
            return -1;
    }
    return 0;
}

/* `absent_ms` is how long this thread did not run, as when the machine slept. */
static int review_runs(struct server *server, int64_t absent_ms, struct error *err)
{
    bool any = false;
    for (size_t i = 0; i < server->state.run_count; i++) {
        struct run *run = server->state.runs[i];
        if (absent_ms >= server->options.lease_ms)
            run->heard_ms = clock_steady_ms();
        any = any || is_abandoned(server, run) || is_lost(server, run);
    }
    return any ? writer_transact(server->writer, close_silent_runs, server, err) : 0;
}

static void sweep_tokens(struct server *server, int64_t now_ms)
{
    struct state *state = &server->state;
    if (state->saved_s < state->next_expiry_s || now_ms < server->housekeeping.next_sweep_ms)
        return;
    state_sweep(state, state->saved_s);
    server->housekeeping.next_sweep_ms =
        now_ms + SWEEP_MIN_INTERVAL_MS + (int64_t)(state->tokens.count / SWEEP_TOKENS_PER_MS);
}

static void wake_waiters(struct server *server)
{
    if (!server->state.runs_affected)
        return;
    waiters_wake(server->waiters);
    broker_review(server->broker);
    server->state.runs_affected = false;
}

void housekeeping_run(void *context)
{
    struct server *server = context;
    struct housekeeping *housekeeping = &server->housekeeping;
    wake_waiters(server);
    subscribers_wake(server);
    if (!state_is_current(&server->state))
        return;

    int64_t now_ms = clock_steady_ms();
    int64_t elapsed_ms = now_ms - housekeeping->last_round_ms;
    bool round_is_due = elapsed_ms >= WRITER_TICK_MS;
    struct error err;
    if (pending_revocations_save(server, &err) < 0 || expiry_review(server, &err) < 0)
        log_failure(&housekeeping->failures, &err);
    if ((round_is_due || admin_token_is_due(server)) && admin_token_refresh(server, &err) < 0)
        log_failure(&housekeeping->failures, &err);
    if (revocations_save(server, &err) < 0)
        log_failure(&housekeeping->failures, &err);
    if (!round_is_due)
        return;

    housekeeping->last_round_ms = now_ms;
    if (review_runs(server, elapsed_ms, &err) < 0 ||
        approvals_review(server, elapsed_ms, &err) < 0 || audit_maintenance_run(server, &err) < 0)
        log_failure(&housekeeping->failures, &err);
    if (journal_save(server->journal, &err) < 0)
        log_failure(&housekeeping->failures, &err);
    pending_file_make_room(&server->unsaved_file);
    reserve_fill(server->home);
    sweep_tokens(server, now_ms);
    state_close_idle(&server->state);
    wake_waiters(server);
}
