#include "server/approval/right_ask.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "policy/decide/layers.h"
#include "policy/document/rulebook.h"
#include "policy/mint/mint.h"
#include "policy/pattern/compare.h"

static bool holds_back(const struct rule *rule)
{
    return rule->effect != EFFECT_ALLOW;
}

static bool bears_on(const struct rule *rule, const struct right *right)
{
    return action_equals(rule->action, rule->application, right->action, right->application) ||
           (rule->action == ACTION_READ && right->action == ACTION_WRITE);
}

/* Something that `pattern` names, and if possible that no deny or ask of the chain does. */
static bool find_example(const struct layers *layers, const struct right *right,
                         const struct comparison *comparison, const char *pattern, struct buf *out)
{
    const char **others = NULL;
    size_t count = 0;
    for (size_t i = 0; i < layers->count; i++)
        for (size_t j = 0; j < layers->items[i].rule_count; j++)
            if (bears_on(&layers->items[i].rules[j], right))
                *APPEND(others, count) = layers->items[i].rules[j].pattern;
    enum finding finding = compare_excess(comparison, pattern, others, count, out);
    free(others);
    if (finding == FINDING_NONE)
        finding = compare_excess(comparison, pattern, NULL, 0, out);
    return finding == FINDING_EXAMPLE;
}

/*
 * Denies and asks act at each decision, whatever is granted. This fails if they leave nothing of
 * the right to a chain that has it. What cannot be compared is left for the approver to judge.
 */
static int require_useful(const struct policy *policy, const struct chain *chain,
                          const struct right *right, struct error *err)
{
    CLEANUP(layers_done)
    struct layers layers = {.policy = policy, .wanted = holds_back, .repo = chain->repo};
    layers_add_chain(&layers, chain, true);
    struct resolved members = sets_resolve(policy_sets(policy), right);
    size_t budget = COMPARE_BUDGET;
    struct comparison comparison = {right->action, chain->home, &budget};
    struct decision best = {0};
    for (size_t i = 0; i < members.count && best.effect != EFFECT_ALLOW; i++) {
        CLEANUP(buf_done) struct buf example = {0};
        CLEANUP(request_done) struct request request = {0};
        struct error malformed;
        if (!find_example(&layers, right, &comparison, resolved_rule(&members, i).pattern,
                          &example) ||
            request_parse(action_name(right->action, right->application), buf_text(&example),
                          &(struct anchors){NULL, chain->home}, &request, &malformed) < 0)
            return 0;
        struct decision decision;
        chain_decide(chain, policy, &request, &decision);
        /* An example can miss the right itself, as a command that is barred or unreadable does. */
        if (decision.grantable)
            return 0;
        if (decision.effect >= best.effect)
            best = decision;
    }
    if (best.effect == EFFECT_ALLOW || members.count == 0)
        return 0;
    return error_set(err, ERR_DENIED, "refused: no grant can give %s:%.200s%s\n  %s",
                     action_name(right->action, right->application), right->pattern,
                     best.effect == EFFECT_ASK ? ", since each use of it asks for approval" : "",
                     best.reason);
}

int right_ask_decide(const struct policy *policy, const struct token_entry *asker, const char *repo,
                     const struct rights *project, const char *right, struct decision *out,
                     struct error *err)
{
    CLEANUP(rights_done) struct rights wanted = {0};
    const struct strings allow = {(char *[]){(char *)right, NULL}, 1};
    if (rights_add_all(&wanted, EFFECT_ALLOW, &allow, err) < 0)
        return -1;
    const struct claims *claims = &asker->record->claims;
    struct chain own;
    struct chain above;
    token_entry_chain(asker, &own);
    token_entry_chain(asker->parent, &above);

    /* A token has what it could hand down. */
    struct mint_bounds bounds = {policy, &own, claims->actor, claims->home, claims->repo};
    bool held = mint_require_fit(&bounds, &wanted.items[0], err) == 0;
    CLEANUP(rights_done) struct rights wider = {0};
    if (!held) {
        if (asker->record->admin || asker->record->console)
            return error_set(err, ERR_DENIED,
                             "refused: neither admin.token nor a console session is ever widened; "
                             "mint a token that has the right");
        bounds.parent = &above;
        if (mint_extend(&bounds, &claims->rights, &allow, &wider, err) < 0)
            return -1;
        own.links[0].rights = &wider;
    }
    own.project = project;
    own.repo = own.repo ? own.repo : repo;
    if (require_useful(policy, &own, &wanted.items[0], err) < 0)
        return -1;

    *out = (struct decision){.effect = held ? EFFECT_ALLOW : EFFECT_ASK};
    snprintf(out->rule, sizeof(out->rule), "%stoken %s", held ? "" : "no right of ", claims->id);
    snprintf(out->reason, sizeof(out->reason), "token %s (%s) %s this right", claims->id,
             claims->actor, held ? "has" : "lacks");
    return 0;
}
