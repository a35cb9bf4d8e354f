#include "server/approval/closing.h"

#include "base/clock.h"

/* So that an answer given at the last moment can still be used. */
#define USE_MARGIN_S 60

struct lapse {
    enum approval_state state;
    const char *reason; /* NULL if it has not lapsed */
};

bool approval_answerer_is_revoked(const struct approval *approval, const struct state *state)
{
    const char *id = approval->answer.token;
    return id && state_of_token(state, id, clock_now_s()) == TOKEN_REVOKED;
}

static struct lapse lapse_of(const struct approval *approval, const struct server *server)
{
    const struct state *state = &server->state;
    int64_t now_s = clock_now_s();
    if (approval->state > APPROVAL_APPROVED || approval->scope == SCOPE_ALWAYS)
        return (struct lapse){0};
    if (state_of_token(state, approval->ask.token, now_s) != TOKEN_LIVE)
        return (struct lapse){APPROVAL_WITHDRAWN, "its token has ended"};

    if (approval->state == APPROVAL_APPROVED) {
        if (approval_answerer_is_revoked(approval, state))
            return (struct lapse){APPROVAL_WITHDRAWN, "its approver's token was revoked"};
        bool stale = approval->scope == SCOPE_ONCE && now_s > approval->expires_s + USE_MARGIN_S;
        return (struct lapse){APPROVAL_EXPIRED, stale ? "it was not used in time" : NULL};
    }

    if (now_s >= approval->expires_s)
        return (struct lapse){APPROVAL_EXPIRED, "nobody answered in time"};
    if (approval->ask.run && !table_find(&state->runs_by_id, approval->ask.run))
        return (struct lapse){APPROVAL_WITHDRAWN, "its run has ended"};
    /* `approval` may be a copy from the store. */
    const struct approval *kept = table_find(&state->approvals.by_id, approval->id);
    bool silent = kept && clock_steady_ms() - kept->heard_ms >= server->options.lease_ms;
    return (struct lapse){APPROVAL_WITHDRAWN, silent ? "its caller stopped waiting" : NULL};
}

bool approval_has_lapsed(const struct approval *approval, const struct server *server)
{
    return lapse_of(approval, server).reason != NULL;
}

bool approval_awaits(const struct approval *approval, const struct server *server)
{
    return approval->state == APPROVAL_PENDING && !lapse_of(approval, server).reason;
}

int approval_close_if_lapsed(const struct server *server, struct approval **approval,
                             struct error *err)
{
    struct lapse lapse = lapse_of(*approval, server);
    struct author author = author_system();
    return lapse.reason
               ? approval_close(server->store, &author, approval, lapse.state, lapse.reason, err)
               : 0;
}

static int close_lapsed(struct job *job, struct error *err)
{
    const struct server *server = job->context;
    const struct approvals *open = &server->state.approvals;
    for (size_t i = 0; i < open->count; i++) {
        CLEANUP(approval_free) struct approval *copy = NULL;
        if (lapse_of(open->items[i], server).reason &&
            (approval_fetch(server->store, open->items[i]->id, &copy, err) < 0 ||
             approval_close_if_lapsed(server, &copy, err) < 0))
            return -1;
    }
    return 0;
}

int approvals_review(struct server *server, int64_t absent_ms, struct error *err)
{
    const struct approvals *open = &server->state.approvals;
    bool any = false;
    for (size_t i = 0; i < open->count; i++) {
        if (absent_ms >= server->options.lease_ms)
            open->items[i]->heard_ms = clock_steady_ms();
        any = any || lapse_of(open->items[i], server).reason;
    }
    return any ? writer_transact(server->writer, close_lapsed, server, err) : 0;
}
