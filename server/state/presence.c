#include "server/state/presence.h"

#include "base/clock.h"

/* Being loaded is no news. */
static bool is_news(int64_t heard_ms, int64_t *shared_ms)
{
    bool news = *shared_ms != 0 && heard_ms > *shared_ms;
    *shared_ms = heard_ms;
    return news;
}

void presence_collect(struct state *state, struct strings *ids)
{
    for (size_t i = 0; i < state->run_count; i++) {
        struct run *run = state->runs[i];
        if (is_news(run->heard_ms, &run->shared_ms))
            strings_add(ids, run->id);
    }
    for (size_t i = 0; i < state->approvals.count; i++) {
        struct approval *approval = state->approvals.items[i];
        if (is_news(approval->heard_ms, &approval->shared_ms))
            strings_add(ids, approval->id);
    }
}

void presence_take(struct state *state, const struct strings *ids)
{
    int64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < ids->count; i++) {
        struct run *run = table_find(&state->runs_by_id, ids->items[i]);
        struct approval *approval = table_find(&state->approvals.by_id, ids->items[i]);
        if (run)
            run->heard_ms = run->shared_ms = now_ms;
        if (approval)
            approval->heard_ms = approval->shared_ms = now_ms;
    }
}

void presence_restart(struct state *state)
{
    int64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < state->run_count; i++)
        state->runs[i]->heard_ms = state->runs[i]->shared_ms = now_ms;
    for (size_t i = 0; i < state->approvals.count; i++)
        state->approvals.items[i]->heard_ms = state->approvals.items[i]->shared_ms = now_ms;
}
