#include "server/housekeeping/expiry.h"

#include "base/clock.h"
#include "server/audit/audit.h"
#include "server/keys/admin_token.h"

struct expiry_times {
    struct server *server;
    int64_t latest_s;
    int64_t now_s;
};

static int save(struct job *job, struct error *err)
{
    const struct expiry_times *moment = job->context;
    return store_put_time(moment->server->store, moment->now_s, err);
}

/* What was dead by the old time is made to expire at the new one, which then rules again. */
static int go_back(struct job *job, struct error *err)
{
    const struct expiry_times *moment = job->context;
    struct store *store = moment->server->store;
    struct author author = author_system();
    json_t *detail =
        json_pack("{s:I}", "back_seconds", (json_int_t)(moment->latest_s - moment->now_s));
    if (audit_write(store, &author, "server.clock", NULL, detail, err) < 0 ||
        store_expire_tokens(store, moment->now_s, moment->latest_s, err) < 0 ||
        admin_token_end_if_overlong(moment->server, &author, err) < 0)
        return -1;
    return save(job, err);
}

static int review(struct server *server, bool always_save, struct error *err)
{
    struct state *state = &server->state;
    /* In this order, since a reader may raise the first at any moment. */
    struct expiry_times moment = {server, .latest_s = state->latest_s};
    moment.now_s = clock_now_s();
    if (moment.now_s < moment.latest_s) {
        if (writer_transact(server->writer, go_back, &moment, err) < 0)
            return -1;
        state_go_back(state, moment.now_s);
        return 0;
    }
    state_see_time(state, moment.now_s);
    if (moment.now_s <= state->saved_s || (!always_save && moment.now_s < state->next_expiry_s))
        return 0;
    if (writer_transact(server->writer, save, &moment, err) < 0)
        return -1;
    state->saved_s = moment.now_s;
    return 0;
}

int expiry_start(struct server *server, struct error *err)
{
    /* A server whose disk is full must still start, and answer checks. */
    return review(server, true, err) < 0 && clock_now_s() < server->state.latest_s ? -1 : 0;
}

int expiry_review(struct server *server, struct error *err)
{
    return review(server, false, err);
}
