#include "policy/tools/learned_rights.h"

#include <string.h>

#include "base/alloc.h"
#include "base/redact/redact.h"
#include "policy/decide/chain.h"
#include "policy/document/rulebook.h"
#include "policy/mint/ceiling.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"
#include "policy/tools/confine.h"

/* Of a command that is too long for a pattern, this much is kept, and the rest is a star. */
#define HEAD_BYTES 200

static const char *const evidence_names[] = {
    [EVIDENCE_REFUSED] = "refused",
    [EVIDENCE_ASKED] = "asked",
    [EVIDENCE_NAMED] = "named",
    [EVIDENCE_USED] = "used",
};

struct learned_rights learned_rights_begin(const struct policy *policy, const char *actors,
                                           bool never_widens)
{
    return (struct learned_rights){policy, actors, never_widens, json_object(), json_object()};
}

static json_t *entry_for(json_t *entries, const char *action, const char *resource)
{
    CLEANUP(string_free) char *text = xasprintf("%s:%s", action, resource);
    if (!json_object_get(entries, text))
        json_object_set_new_nocheck(
            entries, text,
            json_pack("{so so}", "action", json_bytes(action), "resource", json_bytes(resource)));
    return json_object_get(entries, text);
}

static void leave_out(struct learned_rights *learned, const char *action, const char *resource,
                      const char *reason)
{
    CLEANUP(string_free) char *brief = xstrndup(resource, GLOB_MAX_BYTES);
    json_put(entry_for(learned->left_out, action, brief), "reason", json_bytes(reason));
}

static enum evidence evidence_of(const json_t *entry)
{
    enum evidence evidence = EVIDENCE_USED;
    while (evidence > EVIDENCE_REFUSED &&
           strcmp(json_peek_text(entry, "evidence"), evidence_names[evidence]) != 0)
        evidence--;
    return evidence;
}

static bool is_boundless(enum action action, const char *pattern)
{
    if (action_syntax(action) == SYNTAX_PATH)
        return strcmp(match_unanchored(pattern, match_space(pattern)), "**") == 0;
    return pattern[0] == '*' && (!pattern[1] || action == ACTION_EXEC);
}

/* An ask on the unlisted does not count, since a learned allow would lift it. */
static bool gives_for_good(const struct rule *rule)
{
    return rule->effect != EFFECT_DENY && !rule->when && !rule_asks_unlisted(rule);
}

static bool fits(const struct policy *policy, struct learner learner, const struct right *right)
{
    struct error ignored;
    CLEANUP(ceiling_done) struct ceiling ceiling = ceiling_make(policy, learner.home);
    ceiling.layers.wanted = gives_for_good;
    layers_add_policy(&ceiling.layers, learner.actor);
    return ceiling_require(&ceiling, right, &ignored) == 0;
}

/* Whether the policy lets the actor have all of the right, at least on asking. */
static bool is_held(const struct learned_rights *learned, struct learner learner,
                    struct right right)
{
    right.effect = EFFECT_ASK;
    return fits(learned->policy, learner, &right);
}

/* `seen` is what the pattern was made from. It is `wider` if the actor lacks part of it now. */
static void propose(struct learned_rights *learned, const struct right *right, const char *seen,
                    enum evidence evidence, bool wider)
{
    const char *action = action_name(right->action, right->application);
    bool boundless = is_boundless(right->action, right->pattern);
    /* Anyone can be refused anything, so that alone must not earn much. */
    if (evidence < EVIDENCE_NAMED && (boundless || right->action == ACTION_ADMIN)) {
        leave_out(learned, action, seen, "it was not allowed, and the right for it is too wide");
        return;
    }
    if (wider && learned->never_widens) {
        leave_out(learned, action, right->pattern, "it is more than the actor has now");
        return;
    }
    json_t *entry = entry_for(learned->rights, action, right->pattern);
    if (wider)
        json_put(entry, "wider", json_true());
    if (evidence >= evidence_of(entry))
        json_put(entry, "evidence", json_string(evidence_names[evidence]));
    if (boundless && strcmp(seen, right->pattern) != 0) {
        CLEANUP(string_free) char *brief = xstrndup(seen, HEAD_BYTES);
        json_put(entry, "needed_by", json_bytes(brief));
    }
}

static void star_secrets(char *pattern)
{
    for (char *at = pattern; (at = strstr(at, REDACTED));) {
        *at++ = '*';
        memmove(at, at + strlen(REDACTED) - 1, strlen(at) - strlen(REDACTED) + 2);
    }
}

/* NULL if no pattern can name it. */
static char *pattern_for(const struct request *part)
{
    CLEANUP(string_free) char *exact = match_pattern_for(part);
    if (!exact)
        return NULL;
    if (part->action == ACTION_EXEC)
        star_secrets(exact);
    const char *space = part->action == ACTION_EXEC && strlen(exact) > GLOB_MAX_BYTES
                            ? memrchr(exact, ' ', HEAD_BYTES)
                            : NULL;
    CLEANUP(string_free)
    char *text = space ? xasprintf("%.*s *", (int)(space - exact), exact) : TAKE(exact);
    struct error ignored;
    CLEANUP(string_free) char *pattern = NULL;
    if (readings_check_prefix(part->action, part->application, text, &ignored) < 0 ||
        pattern_normalize(part->action, text, &pattern, &ignored) < 0 ||
        !match_request(pattern, part))
        return NULL;
    return TAKE(pattern);
}

static struct decision decide_for(struct learner learner, const struct policy *policy,
                                  const struct request *part)
{
    struct decision decision;
    chain_decide(&(struct chain){{{.actor = learner.actor}}, .count = 1, .repo = learner.repo},
                 policy, part, &decision);
    return decision;
}

/* An actor can shape an allowed command so that its pattern covers ones that are not. */
static bool widens(const struct learned_rights *learned, struct learner learner,
                   const struct right *right, const struct tally *tally)
{
    const char *giver = tally->earliest[EFFECT_ALLOW].pattern;
    if (!giver && (!tally->earliest[EFFECT_ASK].pattern || tally->earliest[EFFECT_ASK].repos))
        return true;
    bool is_exact = !strchr(right->pattern, '*') || (giver && strcmp(giver, right->pattern) == 0);
    return !is_exact && !is_held(learned, learner, *right);
}

void learned_rights_add_request(struct learned_rights *learned, struct learner learner,
                                const struct request *part, enum evidence evidence)
{
    const char *action = action_name(part->action, part->application);
    const struct policy *managed = policy_managed(learned->policy);
    struct tally_cache cache;
    struct tally tally = {0};
    cache.count = 0;
    struct request placed = *part;
    placed.repo = learner.repo;
    rulebook_tally(policy_rulebook(learned->policy), learner.actor, &placed, &cache, &tally);
    if (tally.earliest[EFFECT_DENY].pattern ||
        (managed && decide_for(learner, managed, part).effect == EFFECT_DENY)) {
        CLEANUP(string_free)
        char *reason = xasprintf("%s stands in the way, and learning leaves that alone",
                                 tally.earliest[EFFECT_DENY].pattern
                                     ? decide_for(learner, learned->policy, part).rule
                                     : "the managed policy");
        leave_out(learned, action, part->resource, reason);
        return;
    }
    /* An allow for some repositories stays as it is, and a learned one would hold in all. */
    const struct rule *giver = &tally.earliest[EFFECT_ALLOW];
    if (part->implied || (giver->pattern && (giver->repos || !confine_narrows(part->action))))
        return;

    CLEANUP(string_free) char *pattern = pattern_for(part);
    struct right right = {EFFECT_ALLOW, part->action, part->application, pattern};
    if (pattern)
        propose(learned, &right, part->resource, evidence,
                widens(learned, learner, &right, &tally));
    else
        leave_out(learned, action, part->resource, "no pattern can name it alone");
}

void learned_rights_add_right(struct learned_rights *learned, struct learner learner,
                              const struct right *right, enum evidence evidence)
{
    if (pattern_is_set(right->pattern) && confine_owns_set(learned->actors, right))
        return; /* it is to hold whatever is learned */
    struct error why;
    const struct strings *members = NULL;
    if (pattern_is_set(right->pattern) &&
        sets_get_patterns(policy_sets(learned->policy), right->pattern, right->action, &members,
                          &why) < 0)
        leave_out(learned, action_name(right->action, right->application), right->pattern,
                  why.message);
    else if (confine_narrows(right->action) || !fits(learned->policy, learner, right))
        propose(learned, right, right->pattern, evidence, !is_held(learned, learner, *right));
}

/* The entries as a list, in the order of their texts, which are appended to *texts. */
static json_t *in_order(json_t *entries, struct strings *texts)
{
    const char *text = NULL;
    json_t *entry = NULL;
    json_object_foreach (entries, text, entry)
        strings_add(texts, text);
    strings_sort_unique(texts);
    json_t *list = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append(list, json_object_get(entries, texts->items[i]));
    return list;
}

/* Both are "ACTION:PATTERN". */
static bool contains(const char *outer, const char *inner, size_t *budget)
{
    size_t skip = strcspn(outer, ":") + 1;
    struct span head = match_head(outer + skip);
    if (strncmp(outer, inner, skip + head.len) != 0 || pattern_is_set(inner + skip))
        return false;
    CLEANUP(string_free) char *action = xstrndup(outer, skip - 1);
    CLEANUP(buf_done) struct buf example = {0};
    struct comparison comparison = {0};
    comparison.budget = budget;
    struct error ignored;
    return action_parse(action, &comparison.action, &ignored) == 0 &&
           compare_excess(&comparison, inner + skip, &(const char *){outer + skip}, 1, &example) ==
               FINDING_NONE;
}

/* A right that was only refused, or is wider, covers none, so that a reviewer can strike it out. */
static void mark_covered(json_t *rights, const struct strings *texts)
{
    size_t budget = COMPARE_BUDGET;
    for (size_t i = 0; i < texts->count && budget > 0; i++) {
        json_t *outer = json_array_get(rights, i);
        const char *pattern = json_peek_text(outer, "resource");
        enum evidence evidence = evidence_of(outer);
        if (evidence < EVIDENCE_NAMED || json_object_get(outer, "within") ||
            json_object_get(outer, "wider") || pattern_is_set(pattern) ||
            (evidence != EVIDENCE_NAMED && !strchr(pattern, '*')))
            continue;
        for (size_t j = 0; j < texts->count && budget > 0; j++) {
            budget--;
            if (j != i && contains(texts->items[i], texts->items[j], &budget))
                json_put(json_array_get(rights, j), "within", json_string(pattern));
        }
    }
}

json_t *learned_rights_conclude(struct learned_rights *learned)
{
    CLEANUP(strings_done) struct strings texts = {0};
    CLEANUP(strings_done) struct strings unused = {0};
    json_t *rights = in_order(learned->rights, &texts);
    mark_covered(rights, &texts);

    CLEANUP(json_free) json_t *patterns = json_object();
    size_t i = 0;
    json_t *right = NULL;
    json_array_foreach (rights, i, right) {
        const char *action = json_peek_text(right, "action");
        if (!json_object_get(patterns, action))
            json_put(patterns, action, json_array());
        if (!json_object_get(right, "within"))
            json_array_append(json_object_get(patterns, action),
                              json_object_get(right, "resource"));
    }
    return json_pack("{so so so}", "rights", rights, "left_out",
                     in_order(learned->left_out, &unused), "policy",
                     confine_policy(learned->policy, learned->actors, patterns));
}

void learned_rights_done(struct learned_rights *learned)
{
    json_free(&learned->rights);
    json_free(&learned->left_out);
}
