#include "server/approval/admission.h"

#include "server/approval/authority.h"
#include "server/approval/final_decision.h"
#include "server/server.h"

struct run_needs {
    struct question items[RUN_NEEDS];
    size_t count;
};

static struct run_needs needs_of(const struct run *run)
{
    struct run_needs needs = {0};
    if (!run_is_session(run))
        needs.items[needs.count++] = (struct question){"exec", run->shell, .command = run->command};
    needs.items[needs.count++] = (struct question){"worktree", .resource = run->worktree};
    needs.items[needs.count++] = (struct question){"sandbox", .resource = run->backend};
    if (run->team)
        needs.items[needs.count++] = (struct question){"team", .resource = run->team};
    for (struct question *need = needs.items; need < needs.items + needs.count; need++) {
        need->repo = run->repo;
        need->worktree = run->worktree;
        need->directory = run->directory;
        need->backend = run->backend;
        need->sandboxed = true; /* so that a line is judged alike under every backend */
        need->force = run->force;
    }
    return needs;
}

static int refuse(const struct question *need, const struct decision *decision,
                  struct request *refused, struct error *err)
{
    return question_request(need, refused, err) < 0 ? -1 : decision_require(decision, refused, err);
}

static void note_approval(struct run *run, const struct question *need,
                          const struct approval *approval)
{
    run_note_lift(run, need->action,
                  &(struct run_lift){.approval = approval->id, .answer = approval->answer});
}

static int use_offered(const struct judge *judge, const struct author *author, struct run *run,
                       const struct question *need, const char *id, struct final_decision *final,
                       struct error *err)
{
    struct store *store = judge->server->store;
    CLEANUP(approval_free) struct approval *approval = NULL;
    if (approval_fetch(store, id, &approval, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (approval->ask.run || approval_stands(approval))
        return 0;
    final_decision_apply(final, approval, judge, need);
    if (!TAKE(final->approval))
        return 0;
    note_approval(run, need, approval);
    return approval_advance(store, author, &approval,
                            (struct approval_change){APPROVAL_USED, .used_by = run->id}, err);
}

int admission_decide(const struct judge *judge, const struct author *author, struct run *run,
                     const struct strings *offered, struct request *refused, struct error *err)
{
    /* The strictest, so that nobody is asked to approve a run that something else denies. */
    struct decision strictest = {.effect = EFFECT_ALLOW};
    const struct question *at_fault = NULL;
    struct run_needs needs = needs_of(run);
    for (const struct question *need = needs.items; need < needs.items + needs.count; need++) {
        struct final_decision final;
        if (final_decision_make(judge, need, &final, err) < 0)
            return -1;
        if (final.approval)
            note_approval(run, need, final.approval);
        if (final.forced)
            run_note_lift(run, need->action, &(struct run_lift){.forced = true});
        for (size_t i = 0; i < offered->count && final.decision.effect == EFFECT_ASK; i++)
            if (use_offered(judge, author, run, need, offered->items[i], &final, err) < 0)
                return -1;
        if (final.decision.effect < strictest.effect) {
            strictest = final.decision;
            at_fault = need;
        }
    }
    return at_fault ? refuse(at_fault, &strictest, refused, err) : 0;
}

int admission_review(const struct judge *judge, const struct run *run, struct error *err)
{
    struct run_needs needs = needs_of(run);
    for (const struct question *need = needs.items; need < needs.items + needs.count; need++) {
        struct final_decision final;
        if (final_decision_make(judge, need, &final, err) < 0)
            return -1;
        struct authority authority = authority_of(&run_lift_of(run, need->action)->answer);
        enum effect effect = final.decision.effect;
        CLEANUP(request_done) struct request refused = {0};
        if (effect == EFFECT_DENY ||
            (effect == EFFECT_ASK && !authority_holds(&authority, judge, need)))
            return refuse(need, &final.decision, &refused, err);
    }
    return 0;
}
