#include "policy/mint/mint_warnings.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/decide/layers.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/readings.h"
#include "policy/shell/exec_pattern.h"

/* A rule for personal or obeyed files, or for a repository that may be another, spares something.
 */
static bool always_denies(const struct rule *rule)
{
    return rule->effect == EFFECT_DENY && !rule->personal && !rule_is_obeyed(rule);
}

static bool denies_personal(const struct rule *rule)
{
    return rule->effect == EFFECT_DENY && rule->personal;
}

static bool holds_back(const struct rule *deny, const struct right *allow)
{
    return !deny->repos &&
           (action_equals(deny->action, deny->application, allow->action, allow->application) ||
            (deny->action == ACTION_READ && allow->action == ACTION_WRITE));
}

static bool is_covered(const struct comparison *comparison, const struct resolved *allowed,
                       const struct layer *layer, const struct right *allow)
{
    const char **denied = NULL;
    size_t count = 0;
    for (size_t i = 0; i < layer->rule_count; i++)
        if (holds_back(&layer->rules[i], allow))
            *APPEND(denied, count) = layer->rules[i].pattern;
    bool covered = count > 0 && allowed->count > 0;
    CLEANUP(buf_done) struct buf example = {0};
    for (size_t i = 0; covered && i < allowed->count; i++)
        covered = compare_excess(comparison, resolved_rule(allowed, i).pattern, denied, count,
                                 &example) == FINDING_NONE;
    free(denied);
    return covered;
}

/* The first deny of the layer that overlaps the allow, if its denies cover all of it. */
static const struct rule *find_denial(const struct comparison *comparison, const struct sets *sets,
                                      const struct layer *layer, const struct right *allow)
{
    struct resolved allowed = sets_resolve(sets, allow);
    if (!is_covered(comparison, &allowed, layer, allow))
        return NULL;
    CLEANUP(buf_done) struct buf example = {0};
    for (const struct rule *rule = layer->rules; rule < layer->rules + layer->rule_count; rule++)
        if (holds_back(rule, allow) &&
            compare_overlap(comparison, resolved_rule(&allowed, 0).pattern, rule->pattern,
                            &example) == FINDING_EXAMPLE)
            return rule;
    return NULL;
}

static char *describe(const struct right *allow, const struct layer *layer, const struct rule *deny)
{
    struct decision decision;
    verdict_describe(&(struct verdict){EFFECT_DENY, CAUSE_RULE, *layer, *deny},
                     &(struct request){0}, &decision);
    return xasprintf("allow %s:%.200s gives %s%s, since no allow lifts a deny: %s; %s",
                     action_name(allow->action, allow->application), allow->pattern,
                     deny->action == ACTION_WRITE ? "only reading" : "nothing",
                     deny->personal ? " for a personal file" : "", decision.reason,
                     layer->token     ? "it takes a token without that rule"
                     : layer->managed ? "only the server's operator can change that"
                                      : "an admin can lift it with `writ policy remove`");
}

static void warn_of_denials(const struct chain *chain, const struct policy *policy,
                            const struct rights *allows, bool (*wanted)(const struct rule *),
                            struct strings *out)
{
    CLEANUP(layers_done)
    struct layers layers = {.policy = policy, .wanted = wanted, .repo = chain->repo};
    layers_add_chain(&layers, chain, false);
    size_t budget = COMPARE_BUDGET;
    for (const struct right *allow = allows->items; allow < allows->items + allows->count;
         allow++) {
        struct comparison comparison = {allow->action, chain->home, &budget};
        const struct rule *deny = NULL;
        for (size_t i = 0; !deny && i < layers.count; i++) {
            deny = find_denial(&comparison, policy_sets(policy), &layers.items[i], allow);
            if (deny)
                strings_adopt(out, describe(allow, &layers.items[i], deny));
        }
    }
}

static void warn_of_futile(enum effect effect, const struct strings *rights, struct strings *out)
{
    for (size_t i = 0; i < rights->count; i++) {
        const char *right = rights->items[i];
        char *warning = text_starts_with(right, "exec:")
                            ? exec_pattern_warning(effect, right + strlen("exec:"))
                            : NULL;
        if (warning)
            strings_adopt(out, warning);
    }
}

void mint_warnings_add(const struct chain *chain, const struct policy *policy,
                       const struct mint_options *named, struct strings *out)
{
    const struct strings *allows = &named->allow;
    warn_of_futile(EFFECT_ALLOW, allows, out);
    warn_of_futile(EFFECT_ASK, &named->ask, out);
    warn_of_futile(EFFECT_DENY, &named->deny, out);
    struct error malformed;
    CLEANUP(rights_done) struct rights rights = {0};
    if (allows->count == 0 || rights_add_all(&rights, EFFECT_ALLOW, allows, &malformed) < 0)
        return;
    for (size_t i = 0; i < allows->count; i++) {
        const char *text = allows->items[i];
        CLEANUP(string_free) char *action = xstrndup(text, strcspn(text, ":"));
        char *warning = readings_warn_literal(action, text + strlen(action) + 1);
        if (warning)
            strings_adopt(out, warning);
    }
    warn_of_denials(chain, policy, &rights, always_denies, out);
    warn_of_denials(chain, policy, &rights, denies_personal, out);
}
