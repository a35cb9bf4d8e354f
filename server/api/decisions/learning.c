/* Learning from recent decisions: rights to propose, and what another policy would change. */
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "policy/decide/chain.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"
#include "policy/tools/learned_rights.h"
#include "server/api/routes.h"
#include "server/learning/history.h"
#include "server/learning/journal.h"

#define CHANGES_MAX 1000

/* Decisions tell of what actors did, as the audit log does. */
int learning_prepare(struct call *call, struct error *err)
{
    return call_require(call, ACTION_ADMIN, "audit", err);
}

/* A copy that no change can free while a background job uses it. */
static int copy_policy(struct server *server, struct policy **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    int64_t version = state_copy_policy(&server->state, &text);
    if (policy_parse(buf_span(&text), out, err) < 0)
        return -1;
    policy_set_version(*out, version);
    policy_set_managed(*out, server->state.managed);
    return 0;
}

/* Leaves the body without "since". */
static int take_since(const struct call *call, int64_t *out, struct error *err)
{
    if (json_get_integer(call->body, "since", OPTIONAL, 0, INT64_MAX, out, err) < 0)
        return -1;
    json_object_del(call->body, "since");
    return 0;
}

static void put_counts(struct call *call, const struct policy *policy, int64_t decisions)
{
    call_put(call, "version", json_integer(policy_version(policy)));
    call_put(call, "decisions", json_integer(decisions));
    call_put(call, "missed", json_integer(journal_missed(call->server->journal)));
}

/* Suggesting */

struct study {
    const struct server *server;
    struct learned_rights *learned;
    bool used_only;
    int64_t decisions;

    /* Of the decision at hand. */
    struct learner learner;
    enum evidence evidence;
};

/* The policy for an actor bounds its descendants too, so what they did counts as its own. */
static const char *find_pupil(const struct precedent *precedent, const char *actors)
{
    const char *actor = precedent->actor;
    for (const struct token_entry *above = precedent->entry;
         !glob_text_matches(span_of(actors), span_of(actor)); above = above->parent) {
        if (!above)
            return NULL;
        actor = above->row.actor;
    }
    return actor;
}

static void learn_part(void *context, const struct request *part)
{
    struct study *study = context;
    learned_rights_add_request(study->learned, study->learner, part, study->evidence);
}

static void learn(void *context, const struct precedent *precedent)
{
    struct study *study = context;
    study->learner = (struct learner){find_pupil(precedent, study->learned->actors),
                                      precedent->home, precedent->question.repo};
    if (!study->learner.actor || (study->used_only && precedent->effect == EFFECT_DENY))
        return;
    study->decisions++;
    study->evidence = precedent->effect == EFFECT_DENY  ? EVIDENCE_REFUSED
                      : precedent->effect == EFFECT_ASK ? EVIDENCE_ASKED
                      : precedent->named                ? EVIDENCE_NAMED
                                                        : EVIDENCE_USED;
    if (precedent->named) {
        learned_rights_add_right(study->learned, study->learner, precedent->named, study->evidence);
        return;
    }
    struct judge judge = judge_for(study->server, precedent->entry);
    study->learner.home = judge.claims->home;
    study->learner.repo = judge.claims->repo ? judge.claims->repo : precedent->question.repo;
    judge.draft = study->learned->policy;
    judge.witness = (struct witness){learn_part, study};
    struct decision decision;
    struct error malformed;
    if (question_decide(&judge, &precedent->question, &decision, &malformed) < 0)
        study->decisions--;
}

int learning_suggest(struct call *call, struct error *err)
{
    int64_t since_s = 0;
    struct study study = {.server = call->server};
    CLEANUP(string_free) char *actors = NULL;
    CLEANUP(policy_free) struct policy *policy = NULL;
    if (json_get_text(call->body, "actor", REQUIRED, &actors, err) < 0 ||
        name_check_actor_pattern(actors, err) < 0 ||
        json_get_bool(call->body, "used_only", OPTIONAL, &study.used_only, err) < 0 ||
        take_since(call, &since_s, err) < 0 || copy_policy(call->server, &policy, err) < 0)
        return -1;

    CLEANUP(learned_rights_done)
    struct learned_rights learned = learned_rights_begin(policy, actors, study.used_only);
    study.learned = &learned;
    if (history_visit(call->server, since_s, learn, &study, err) < 0)
        return -1;
    if (study.decisions == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "no decision about \"%s\" is on record%s; run its job first", actors,
                         since_s ? " in that time" : "");
    call->reply = learned_rights_conclude(&learned);
    put_counts(call, policy, study.decisions);
    return 0;
}

/* Replaying */

struct replay {
    const struct server *server;
    const struct policy *current;
    const struct policy *draft;
    json_t *changes;
    struct map *listed; /* a decision is on record once for each outcome that it has had */
    int64_t decisions;
};

static struct decision decide_named(const struct precedent *precedent, const struct policy *policy)
{
    struct chain above;
    token_entry_chain(precedent->entry, &above);
    struct mint_bounds bounds = {policy, &above, precedent->actor, precedent->home,
                                 precedent->question.repo};
    struct error why;
    if (mint_require_fit(&bounds, precedent->named, &why) == 0)
        return (struct decision){.effect = EFFECT_ALLOW};
    struct decision refusal = {.effect = EFFECT_DENY};
    memcpy(refusal.reason, why.message, strnlen(why.message, sizeof(refusal.reason) - 1));
    refusal.reason[strcspn(refusal.reason, "\n")] = '\0';
    return refusal;
}

/* Without `tokens` it asks the policy alone, as for new tokens that name everything. */
static struct decision decide(const struct replay *replay, const struct precedent *precedent,
                              const struct policy *policy, bool tokens)
{
    if (precedent->named)
        return decide_named(precedent, policy);
    struct judge judge = judge_for(replay->server, precedent->entry);
    judge.draft = policy;
    for (size_t i = 0; !tokens && i < judge.chain.count; i++)
        judge.chain.links[i].rights = NULL;
    struct decision decision;
    struct error malformed;
    if (question_decide(&judge, &precedent->question, &decision, &malformed) < 0)
        return (struct decision){.effect = EFFECT_DENY};
    return decision;
}

static json_t *resource_of(const struct question *question)
{
    struct error malformed;
    CLEANUP(request_done) struct request request = {0};
    if (question->command.count > 0 && question_request(question, &request, &malformed) == 0)
        return json_bytes(request.resource);
    return json_bytes(question->resource);
}

static void list_change(struct replay *replay, const struct precedent *precedent, const char *kind,
                        enum effect before, const struct decision *after)
{
    CLEANUP(json_free)
    json_t *change = json_pack(
        "{ss so so so ss ss}", "kind", kind, "actor", json_bytes(precedent->actor), "action",
        json_bytes(precedent->question.action), "resource", resource_of(&precedent->question),
        "before", effect_name(before), "after", effect_name(after->effect));
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, change);
    CLEANUP(string_free) char *key = secret_hash_hex(buf_span(&text));
    if (!map_add(replay->listed, key))
        return;
    json_put(change, "at", json_integer(precedent->at_s));
    json_put(change, "reason", json_bytes(after->reason));
    if (json_array_size(replay->changes) < CHANGES_MAX)
        json_array_append(replay->changes, change);
}

static void compare(void *context, const struct precedent *precedent)
{
    struct replay *replay = context;
    replay->decisions++;
    enum effect before = decide(replay, precedent, replay->current, true).effect;
    struct decision after = decide(replay, precedent, replay->draft, true);
    if (after.effect != before) {
        list_change(replay, precedent, precedent->named ? "mint" : "request", before, &after);
    } else if (before != EFFECT_ALLOW && !precedent->named) {
        /* A token was cut down to the policy of its day, and so hides that this one gives more. */
        before = decide(replay, precedent, replay->current, false).effect;
        after = decide(replay, precedent, replay->draft, false);
        if (after.effect > before)
            list_change(replay, precedent, "new_token", before, &after);
    }
}

int learning_replay(struct call *call, struct error *err)
{
    int64_t since_s = 0;
    CLEANUP(policy_free) struct policy *current = NULL;
    CLEANUP(policy_free) struct policy *draft = NULL;
    if (take_since(call, &since_s, err) < 0 || copy_policy(call->server, &current, err) < 0 ||
        policy_from_edit(call->body, policy_text(current), &draft, err) < 0 ||
        chain_check_admin(draft, err) < 0)
        return -1;
    policy_set_version(draft, policy_version(current) + 1);
    policy_set_managed(draft, policy_managed(current));

    CLEANUP(map_done) struct map listed = {0};
    struct replay replay = {call->server, current, draft, json_array(), &listed, 0};
    call_put(call, "changes", replay.changes);
    if (history_visit(call->server, since_s, compare, &replay, err) < 0)
        return -1;
    call_put(call, "changed", json_integer((json_int_t)listed.count));
    put_counts(call, current, replay.decisions);
    return 0;
}
