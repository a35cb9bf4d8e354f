#include "server/approval/final_decision.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/decide/approval.h"
#include "policy/pattern/secret_route.h"
#include "server/approval/authority.h"
#include "server/approval/closing.h"
#include "server/learning/journal.h"
#include "server/server.h"

static bool same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

bool approval_shares_lineage(const struct approval *approval, const struct chain *chain,
                             size_t count)
{
    if (count > chain->count || count > approval->ask.lineage.count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!same(approval->ask.lineage.items[i], chain->links[chain->count - 1 - i].actor))
            return false;
    return true;
}

/* A parent chooses its children's names, so a name alone must not lift what the parent must ask. */
static bool covers_actor(const struct approval *approval, const struct judge *judge,
                         const struct question *question)
{
    const struct chain *chain = &judge->chain;
    if (!same(approval->ask.actor, chain->links[0].actor) ||
        !approval_shares_lineage(approval, chain, approval->answer.shared))
        return false;
    return chain->count == 1 || approval_shares_lineage(approval, chain, chain->count) ||
           authority_is_allowed(judge, chain->count - 1, question);
}

static bool is_as_shown(const struct question *shown, const struct question *question)
{
    /* A run counts as sandboxed under every backend, so its backend's name must tell. */
    if (shown->sandboxed && !shown->backend && same(question->backend, "none"))
        return false;
    return same(shown->worktree, question->worktree) &&
           same(shown->directory, question->directory) &&
           (!shown->backend || same(shown->backend, question->backend)) &&
           (!shown->sandboxed || question->sandboxed);
}

/* An approval of a secret by its name alone is for each of its routes. */
static bool covers_subject(const struct approval *approval, const char *subject)
{
    return same(approval->ask.subject, subject) ||
           (same(approval->ask.question.action, "secret") &&
            span_equals(secret_route_name(subject), approval->ask.subject));
}

static bool covers(const struct approval *approval, const struct judge *judge,
                   const struct question *question, const char *subject)
{
    const struct question *asked = &approval->ask.question;
    if (approval->state != APPROVAL_APPROVED || approval->ask.right ||
        !same(asked->action, question->action) || !covers_subject(approval, subject) ||
        !same(asked->repo, question->repo))
        return false;
    if (approval->scope == SCOPE_ALWAYS)
        return covers_actor(approval, judge, question);

    if (!same(approval->ask.token, judge->chain.links[0].id) ||
        approval_answerer_is_revoked(approval, &judge->server->state))
        return false;
    return approval->scope == SCOPE_TOKEN || is_as_shown(asked, question);
}

static void apply(struct final_decision *final, const struct approval *approval,
                  const struct judge *judge, const struct question *question, const char *subject)
{
    static const char *const extents[] = {[SCOPE_ONCE] = "once",
                                          [SCOPE_TOKEN] = "for this token",
                                          [SCOPE_ALWAYS] = "for this actor and repository"};
    if (final->decision.effect != EFFECT_ASK || !covers(approval, judge, question, subject))
        return;
    struct authority authority = authority_of(&approval->answer);
    if (!authority_holds(&authority, judge, question))
        return;
    struct decision *decision = &final->decision;
    final->approval = approval;
    decision->effect = EFFECT_ALLOW;
    snprintf(decision->rule, sizeof(decision->rule), "approval %s", approval->id);
    snprintf(decision->reason, sizeof(decision->reason), "approval %s, by %s, allows it %s",
             approval->id, authority.actor, extents[approval->scope]);
}

void final_decision_apply(struct final_decision *final, const struct approval *approval,
                          const struct judge *judge, const struct question *question)
{
    struct error malformed;
    CLEANUP(string_free) char *subject = NULL;
    if (question_subject(judge, question, &subject, &malformed) == 0)
        apply(final, approval, judge, question, subject);
}

/* An ask counts as a deny here, or one approval would lift every other. */
static int require_force(const struct judge *judge, struct error *err)
{
    struct decision decision;
    struct question question = {.action = "force", .resource = "*"};
    if (question_decide(judge, &question, &decision, err) < 0)
        return -1;
    journal_note(judge, &question, decision.effect);
    if (decision.effect != EFFECT_ALLOW)
        return error_set(err, ERR_DENIED, "refused: skipping asks needs the right force:*\n  %s",
                         decision.reason);
    return 0;
}

static int apply_force(struct final_decision *final, const struct judge *judge,
                       const struct question *question, struct error *err)
{
    CLEANUP(rights_done) struct rights forced = {0};
    rights_forced(&forced, judge->chain.links[0].rights);
    struct judge forcing = *judge;
    forcing.chain.links[0].rights = &forced;
    struct decision decision;
    if (question_decide(&forcing, question, &decision, err) < 0)
        return -1;
    if (decision.effect != EFFECT_DENY)
        final->decision = decision;
    final->forced = decision.effect == EFFECT_ALLOW;
    return 0;
}

static int apply_standing(struct final_decision *final, const struct judge *judge,
                          const struct question *question, struct error *err)
{
    const struct approvals *open = &judge->server->state.approvals;
    CLEANUP(string_free) char *subject = NULL;
    if (open->count > 0 && question_subject(judge, question, &subject, err) < 0)
        return -1;
    for (size_t i = 0; i < open->count; i++)
        if (approval_stands(open->items[i]))
            apply(final, open->items[i], judge, question, subject);
    return 0;
}

int final_decision_make(const struct judge *judge, const struct question *question,
                        struct final_decision *out, struct error *err)
{
    *out = (struct final_decision){0};
    if (question->force && require_force(judge, err) < 0)
        return -1;
    if (question_decide(judge, question, &out->decision, err) < 0)
        return -1;
    if (out->decision.effect == EFFECT_ASK && question->force &&
        apply_force(out, judge, question, err) < 0)
        return -1;
    if (out->decision.effect == EFFECT_ASK && apply_standing(out, judge, question, err) < 0)
        return -1;
    journal_note(judge, question, out->decision.effect);
    return 0;
}
