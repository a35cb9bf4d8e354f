#include "policy/rules/verdict.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/match.h"
#include "policy/pattern/secret_match.h"
#include "policy/rules/rights.h"

enum bearing {
    BEARING_NONE,
    BEARING_INDIRECT, /* the rule can hold the request back, but cannot let it through */
    BEARING_DIRECT,
};

static enum bearing bearing_of(const struct rule *rule, const struct request *request)
{
    bool allows = rule->effect == EFFECT_ALLOW;
    if (rule->action == ACTION_WRITE && request->action == ACTION_READ)
        return allows && match_request(rule->pattern, request) ? BEARING_DIRECT : BEARING_NONE;
    if (rule->action == ACTION_READ && request->action == ACTION_WRITE)
        return !allows && match_request(rule->pattern, request) ? BEARING_INDIRECT : BEARING_NONE;
    if (allows && request->command.barred && strcmp(rule->pattern, request->command.barred) == 0)
        return BEARING_NONE;
    if (match_request(rule->pattern, request))
        return BEARING_DIRECT;
    if (!allows && rule->action == ACTION_EXEC &&
        command_may_launch(&request->command, rule->pattern))
        return BEARING_INDIRECT;
    if (!allows && rule->action == ACTION_SECRET &&
        secret_may_match(rule->pattern, request->resource))
        return BEARING_INDIRECT;
    return BEARING_NONE;
}

/* Whether the pattern still matches with the ".claude" of each OBEYED_EXCEPTION out of play. */
static bool matches_beside_exception(const char *pattern, const struct request *request)
{
    static const char exception[] = ".claude/worktrees";
    const char *relative = request->paths[PATH_RELATIVE];
    if (!relative || !strstr(relative, exception) || !text_ends_with(pattern, ".claude"))
        return true;
    CLEANUP(string_free) char *masked = xstrdup(relative);
    for (char *found = masked; (found = strstr(found, exception)); found++)
        if ((found == masked || found[-1] == '/') && strchr("/", found[strlen(exception)]))
            *found = '_';
    struct request rest = *request;
    rest.paths[PATH_RELATIVE] = masked;
    return match_request(pattern, &rest);
}

bool rule_is_obeyed(const struct rule *rule)
{
    return rule->effect == EFFECT_DENY && rule->action == ACTION_WRITE && rule->set &&
           strcmp(rule->set, SET_OBEYED_FILES) == 0;
}

bool rule_asks_unlisted(const struct rule *rule)
{
    /* A policy may have a set of its own by that name. */
    return rule->effect == EFFECT_ASK && rule->set && strcmp(rule->set, SET_UNLISTED) == 0 &&
           !rule->pattern[strspn(rule->pattern, "*")];
}

/* Whether a rule whose pattern matches the request leaves this file out. */
static bool spares(const struct rule *rule, const struct request *request)
{
    if (rule->personal && request->not_personal)
        return true;
    return rule_is_obeyed(rule) &&
           (request->not_obeyed || !matches_beside_exception(rule->pattern, request));
}

/* A policy's rules arrive in the order of its index, and a token's in their own. */
static bool precedes(const struct rule *rule, const struct rule *held)
{
    if (!rule->pattern || !held->pattern)
        return rule->pattern;
    if (rule->number != held->number || rule->number == 0)
        return rule->number < held->number;
    if (rule->action != held->action)
        return rule->action < held->action;
    return strcmp(rule->pattern, held->pattern) < 0;
}

/* Like an allow, it counts only where its condition and its repository are known to hold. */
static void tally_rest(struct tally *tally, const struct rule *rule, const struct request *request)
{
    if (rule->action == request->action && precedes(rule, &tally->rest) &&
        match_request(rule->pattern, request) && !spares(rule, request) &&
        repos_test(rule->repos, request->repo) == TRUTH_TRUE &&
        (!rule->when || condition_test(rule->when, request->attributes) == TRUTH_TRUE))
        tally->rest = *rule;
}

void tally_add(struct tally *tally, const struct rule *rule, const struct request *request)
{
    if (!tally_concerns(rule->action, rule->application, request))
        return;
    if (rule_asks_unlisted(rule)) {
        tally_rest(tally, rule, request);
        return;
    }
    bool earlier = precedes(rule, &tally->earliest[rule->effect]);
    if (!earlier && (rule->effect != EFFECT_ASK || tally->asked_by_name))
        return;
    enum bearing bearing = bearing_of(rule, request);
    if (bearing == BEARING_NONE || spares(rule, request))
        return;
    enum truth here = repos_test(rule->repos, request->repo);
    if (here == TRUTH_FALSE)
        return;
    enum truth truth = rule->when ? condition_test(rule->when, request->attributes) : TRUTH_TRUE;
    truth = truth == TRUTH_TRUE ? here : truth;
    if (rule->effect == EFFECT_ALLOW && truth != TRUTH_TRUE) {
        if ((request->attributes || !rule->when) && precedes(rule, &tally->unmet))
            tally->unmet = *rule;
        return;
    }
    if (truth != TRUTH_FALSE && earlier)
        tally->earliest[rule->effect] = *rule;
    tally->asked_by_name |=
        rule->effect == EFFECT_ASK && bearing == BEARING_DIRECT && truth == TRUTH_TRUE;
}

void tally_merge(struct tally *tally, const struct tally *other)
{
    for (size_t i = 0; i < COUNT(tally->earliest); i++)
        if (precedes(&other->earliest[i], &tally->earliest[i]))
            tally->earliest[i] = other->earliest[i];
    if (precedes(&other->unmet, &tally->unmet))
        tally->unmet = other->unmet;
    if (precedes(&other->rest, &tally->rest))
        tally->rest = other->rest;
    tally->asked_by_name |= other->asked_by_name;
}

struct answer {
    enum effect effect;
    enum cause cause;
    const struct rule *rule; /* if it is not the earliest with that effect */
};

static struct answer judge(const struct layer *layer, const struct tally *tally,
                           const struct request *request)
{
    bool allowed = tally->earliest[EFFECT_ALLOW].pattern;
    if (request->action == ACTION_ENV && text_starts_with(request->resource, RESERVED_VARIABLES))
        return (struct answer){EFFECT_DENY, CAUSE_RESERVED_VARIABLE, NULL};
    if (layer->delegate_only && request->action != ACTION_DELEGATE)
        return (struct answer){EFFECT_DENY, CAUSE_DELEGATE_ONLY, NULL};
    if (tally->earliest[EFFECT_DENY].pattern)
        return (struct answer){EFFECT_DENY, CAUSE_RULE, NULL};
    if (tally->earliest[EFFECT_ASK].pattern &&
        (allowed || tally->asked_by_name || request->implied))
        return (struct answer){EFFECT_ASK, CAUSE_RULE, NULL};
    if (request->implied)
        return (struct answer){EFFECT_ALLOW, CAUSE_IMPLIED, NULL};
    if (allowed)
        return (struct answer){EFFECT_ALLOW, CAUSE_RULE, NULL};
    if (tally->rest.pattern)
        return (struct answer){EFFECT_ASK, CAUSE_RULE, &tally->rest};
    return (struct answer){layer->unlisted_ask ? EFFECT_ASK : EFFECT_DENY, CAUSE_UNLISTED,
                           &tally->unmet};
}

/* Among equal refusals, the one to name is the hardest to lift. An allow names the bearer. */
static int weight(enum cause cause, const struct layer *layer)
{
    return (cause == CAUSE_UNLISTED ? 0 : 3) + (layer->token ? 0 : 1) + layer->managed;
}

void verdict_add(struct verdict *verdict, const struct layer *layer, const struct tally *tally,
                 const struct request *request)
{
    struct answer answer = judge(layer, tally, request);
    bool weightier = answer.effect == verdict->effect && answer.effect != EFFECT_ALLOW &&
                     weight(answer.cause, layer) > weight(verdict->cause, &verdict->layer);
    if (verdict->cause == CAUSE_NO_LAYER || answer.effect < verdict->effect || weightier)
        *verdict = (struct verdict){answer.effect, answer.cause, *layer,
                                    answer.rule ? *answer.rule : tally->earliest[answer.effect]};
}
