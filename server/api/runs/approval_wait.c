#include "server/api/runs/approval_wait.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "policy/pattern/name.h"
#include "server/api/access.h"
#include "server/approval/closing.h"
#include "server/approval/final_decision.h"
#include "server/approval/right_ask.h"

/* What the rules say by now to what was asked. */
static int rule_again(const struct asker *asker, const struct approval *approval,
                      struct final_decision *out, struct error *err)
{
    if (!approval->ask.right)
        return final_decision_make(&asker->judge, &approval->ask.question, out, err);
    *out = (struct final_decision){0};
    if (right_ask_decide(asker->judge.server->state.policy, asker->entry,
                         approval->ask.question.repo, asker->judge.chain.project,
                         approval->ask.right, &out->decision, err) < 0)
        out->decision =
            (struct decision){EFFECT_DENY, "built in",
                              .reason = "the right can no longer be granted; ask again to see why"};
    return 0;
}

static bool is_askers(const struct approval *approval, const struct asker *asker)
{
    return strcmp(approval->ask.token, asker->author.token) == 0 &&
           strcmp(approval->ask.run ? approval->ask.run : "", asker->run ? asker->run->id : "") ==
               0;
}

/* The approval with this id, if nothing has happened that the asker should learn of. */
static struct approval *find_unanswered(const struct call *call, const struct asker *asker,
                                        const char *id)
{
    const struct state *state = &call->server->state;
    struct approval *approval = table_find(&state->approvals.by_id, id);
    if (!approval || !is_askers(approval, asker) || approval->state != APPROVAL_PENDING)
        return NULL;
    approval->heard_ms = clock_steady_ms();

    int64_t version = state_version(state, asker->entry) + state->approvals.given;
    struct final_decision final;
    struct error refusal;
    if (approval->judged_version != version &&
        (rule_again(asker, approval, &final, &refusal) < 0 || final.decision.effect != EFFECT_ASK))
        return NULL;
    approval->judged_version = version;
    return approval;
}

static void reply_still_waiting(struct call *call, const struct approval *approval)
{
    call_put(call, "decision", json_string(effect_name(EFFECT_ASK)));
    call_put(call, "reason", json_bytes(approval->ask.reason));
    call_put(call, "rule", json_bytes(approval->ask.rule));
    call_put(call, "approval", approval_to_json(approval));
}

static const struct approval *look_again(struct call *call, const char *id)
{
    struct error ignored;
    struct asker asker;
    if (access_authorize(call, &ignored) < 0 || asker_find(call, &asker, &ignored) < 0)
        return NULL;
    return find_unanswered(call, &asker, id);
}

/* News is left for the write stage to tell. */
static bool until_answer(struct call *call, bool last)
{
    const struct approval *approval = look_again(call, json_peek_text(call->body, "approval"));
    if (approval && last)
        reply_still_waiting(call, approval);
    return !approval || last;
}

static struct decision decision_of_closed(const struct approval *approval)
{
    static const char *const endings[] = {[APPROVAL_USED] = "has been used",
                                          [APPROVAL_DENIED] = "was denied",
                                          [APPROVAL_EXPIRED] = "has expired",
                                          [APPROVAL_WITHDRAWN] = "was withdrawn"};
    const char *actor = approval->answer.actor;
    const char *why = approval->answer.reason;
    bool granted = approval->ask.right && approval->state == APPROVAL_USED;
    bool named = (granted || approval->state != APPROVAL_USED) && strcmp(actor, ACTOR_SYSTEM) != 0;
    struct decision decision = {.effect = granted ? EFFECT_ALLOW : EFFECT_DENY};
    snprintf(decision.rule, sizeof(decision.rule), "approval %s", approval->id);
    snprintf(decision.reason, sizeof(decision.reason), "approval %s %s%s%s%s%s", approval->id,
             granted ? "was granted" : endings[approval->state], named ? " by " : "",
             named ? actor : "", why ? ": " : "", why ? why : "");
    return decision;
}

/* Decides afresh, since the policy or a token may have changed since the ask, or its answer. */
static int conclude(struct call *call, const struct asker *asker, struct approval **approval,
                    bool keep, struct decision *out, struct error *err)
{
    struct store *store = call->server->store;
    struct final_decision final;
    if (rule_again(asker, *approval, &final, err) < 0)
        return -1;
    final_decision_apply(&final, *approval, &asker->judge, &(*approval)->ask.question);
    enum effect effect = final.decision.effect;
    bool pending = (*approval)->state == APPROVAL_PENDING;
    if (effect == EFFECT_ASK && !pending)
        final.decision = (struct decision){
            EFFECT_DENY, "built in",
            .reason = "its approver is no longer allowed to approve it; ask again"};

    int result = 0;
    struct author system = author_system();
    bool spendable = !pending && !approval_stands(*approval);
    if (spendable && effect == EFFECT_ALLOW && !keep)
        result = approval_advance(store, &asker->author, approval,
                                  (struct approval_change){.state = APPROVAL_USED}, err);
    else if ((spendable && effect != EFFECT_ALLOW) || (pending && effect != EFFECT_ASK))
        result = approval_close(store, &system, approval, APPROVAL_WITHDRAWN, final.decision.reason,
                                err);
    *out = final.decision;
    return result;
}

enum follow_up { FOLLOW_UP_USE, FOLLOW_UP_KEEP, FOLLOW_UP_WITHDRAW };

/* The caller owns *approval, also after a failure. */
static int settle(struct call *call, const struct asker *asker, const char *id, enum follow_up wish,
                  struct approval **approval, struct decision *out, struct error *err)
{
    struct store *store = call->server->store;
    if (approval_fetch(store, id, approval, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    if (!*approval || !is_askers(*approval, asker))
        return error_set(err, ERR_NOT_FOUND, "this caller did not ask for approval %.100s", id);
    if (approval_close_if_lapsed(call->server, approval, err) < 0)
        return -1;

    if (wish == FOLLOW_UP_WITHDRAW && (*approval)->state <= APPROVAL_APPROVED &&
        !approval_stands(*approval) &&
        approval_close(store, &asker->author, approval, APPROVAL_WITHDRAWN, NULL, err) < 0)
        return -1;
    if ((*approval)->state <= APPROVAL_APPROVED)
        return conclude(call, asker, approval, wish == FOLLOW_UP_KEEP, out, err);
    *out = decision_of_closed(*approval);
    return 0;
}

int approvals_follow_up(struct call *call, const struct asker *asker, struct error *err)
{
    enum follow_up wish = json_is_true(json_object_get(call->body, "withdraw")) ? FOLLOW_UP_WITHDRAW
                          : json_is_true(json_object_get(call->body, "keep"))   ? FOLLOW_UP_KEEP
                                                                                : FOLLOW_UP_USE;
    CLEANUP(approval_free) struct approval *approval = NULL;
    struct decision decision;
    if (settle(call, asker, json_peek_text(call->body, "approval"), wish, &approval, &decision,
               err) < 0)
        return -1;
    asker_reply(call, &decision, approval);
    return 0;
}

int approvals_await_answer(struct call *call, const struct asker *asker, struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    bool keep = false;
    bool withdraw = false;
    if (json_expect_keys(call->body, LIST("approval", "keep", "withdraw"), err) < 0 ||
        json_get_text(call->body, "approval", REQUIRED, &id, err) < 0 ||
        json_get_bool(call->body, "keep", OPTIONAL, &keep, err) < 0 ||
        json_get_bool(call->body, "withdraw", OPTIONAL, &withdraw, err) < 0)
        return -1;
    if (!withdraw && find_unanswered(call, asker, id))
        call_wait(call, until_answer, call_long_poll_ms(call));
    return 0;
}

bool approvals_is_unanswered(struct call *call, const char *id)
{
    return look_again(call, id) != NULL;
}

int approvals_settle(struct call *call, const char *id, bool gives_up, struct decision *out,
                     struct authority *authority, struct error *err)
{
    struct asker asker;
    CLEANUP(approval_free) struct approval *approval = NULL;
    if (asker_find(call, &asker, err) < 0 ||
        settle(call, &asker, id, gives_up ? FOLLOW_UP_WITHDRAW : FOLLOW_UP_USE, &approval, out,
               err) < 0)
        return -1;
    *authority =
        approval->state == APPROVAL_USED ? authority_of(&approval->answer) : (struct authority){0};
    return 0;
}
