#include "server/api/runs/asker.h"

#include "server/api/lease_status.h"

int asker_find(const struct call *call, struct asker *out, struct error *err)
{
    const struct token_entry *entry = call->bearer;
    struct run *run = NULL;
    if (call->route->access == ACCESS_LEASE) {
        struct token_entry *runs_token = NULL;
        run = table_find(&call->server->state.runs_by_id, call->id);
        if (!run)
            return error_set(err, ERR_NOT_FOUND, "run %s has ended", call->id);
        if (lease_status_of(call, run, &runs_token, err) != STANDING_LIVE)
            return -1;
        entry = runs_token;
    } else if (call->route->relays && call->confined.run) {
        run = table_find(&call->server->state.runs_by_id, call->confined.run);
        if (!run)
            return error_set(err, ERR_NOT_FOUND, "run %s has ended", call->confined.run);
    }
    *out = (struct asker){
        entry, run, judge_for(call->server, entry), {entry->row.actor, entry->row.id, call->now_s}};
    out->judge.chain.project = run ? &run->project : NULL;
    return 0;
}

void asker_reply(struct call *call, const struct decision *decision,
                 const struct approval *approval)
{
    call_put_decision(call, decision);
    call_put(call, "approval", approval ? approval_to_json(approval) : json_null());
}
