#include "policy/tools/lint.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/document/rulebook.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"

/* Steps as compare.h counts them: a few seconds in all. */
#define PAIR_BUDGET 200000
#define GLANCE_STEPS 10

/* What is known of one pattern, which is looked at once for each actor that its rule names. */
struct pattern_use {
    bool decides;          /* it may, for some actor */
    const struct rule *by; /* the most lenient of the rules that cover it */
    bool by_managed;
};

struct linter {
    const struct policy *policy;
    struct pattern_use *standings;
    size_t budget;
    bool complete;
};

static bool spend(struct linter *linter, size_t steps)
{
    bool enough = linter->budget >= steps;
    linter->budget -= enough ? steps : linter->budget;
    linter->complete &= enough;
    return enough;
}

/* A quick way to rule most pairs out: each literal piece of `outer` must occur in `inner`. */
static bool may_contain(const char *outer, const char *inner)
{
    static const char breaks[] = "*?\\/: ";
    size_t inner_len = strlen(inner);
    for (const char *piece = outer; *(piece += strspn(piece, breaks));) {
        size_t len = strcspn(piece, breaks);
        if (!memmem(inner, inner_len, piece, len))
            return false;
        piece += len;
    }
    return true;
}

static bool contains(struct linter *linter, enum action action, const char *outer,
                     const char *inner)
{
    if (strcmp(outer, inner) == 0)
        return true;
    if (!may_contain(outer, inner))
        return false;
    size_t left = PAIR_BUDGET;
    CLEANUP(buf_done) struct buf example = {0};
    enum finding finding = compare_excess(&(struct comparison){.action = action, .budget = &left},
                                          inner, &outer, 1, &example);
    linter->complete &= finding != FINDING_UNKNOWN;
    spend(linter, PAIR_BUDGET - left + 1000);
    return finding == FINDING_NONE;
}

/* Whether `outer`, where it matches, leaves nothing for `inner` to decide. */
static bool outranks(const struct rule *outer, const struct rule *inner)
{
    if (action_equals(outer->action, outer->application, inner->action, inner->application))
        return outer->effect <= inner->effect;
    if (outer->action == ACTION_READ && inner->action == ACTION_WRITE)
        return outer->effect == EFFECT_DENY;
    return outer->action == ACTION_WRITE && inner->action == ACTION_READ &&
           outer->effect == EFFECT_ALLOW && inner->effect == EFFECT_ALLOW;
}

/*
 * An ask or deny on `exec` also matches other spellings of its options, so containing its text is
 * not enough: "*--force*" misses the "git push -f" that "git push --force *" holds back. A
 * start of `inner`, and then a star, sees all that it does.
 */
static bool sees_as_much(const char *outer, const char *inner)
{
    size_t len = strcspn(outer, "*");
    return strcmp(outer, inner) == 0 ||
           (outer[len] && !outer[len + 1] && strncmp(outer, inner, len) == 0);
}

static bool covers(struct linter *linter, const struct rule *outer, bool managed,
                   const struct rule *inner)
{
    bool alike = outer->effect == inner->effect;
    if (!outranks(outer, inner) || (managed ? alike : outer->number == inner->number))
        return false;
    if (outer->when &&
        (!inner->when || strcmp(condition_text(outer->when), condition_text(inner->when)) != 0))
        return false;
    if ((outer->personal && !inner->personal) || (rule_is_obeyed(outer) && !rule_is_obeyed(inner)))
        return false;
    if (!repos_contain(outer->repos, inner->repos) || rule_asks_unlisted(outer))
        return false;
    /* A built-in set of commands holds back some flags, so it allows less than its patterns say. */
    if (outer->action == ACTION_EXEC && outer->effect == EFFECT_ALLOW && outer->set)
        return false;
    if (outer->action == ACTION_EXEC && inner->effect != EFFECT_ALLOW &&
        !sees_as_much(outer->pattern, inner->pattern))
        return false;
    if (!contains(linter, inner->action, outer->pattern, inner->pattern))
        return false;
    /* Of two that say the same, the earlier stays. */
    return !alike || outer->action != inner->action || outer->number < inner->number ||
           (inner->when && !outer->when) || !repos_contain(inner->repos, outer->repos) ||
           inner->personal != outer->personal || rule_is_obeyed(inner) != rule_is_obeyed(outer) ||
           !contains(linter, inner->action, inner->pattern, outer->pattern);
}

/* The strictest rule of the index that covers `inner`, unless `best` is as strict. */
static void search_audience(struct linter *linter, const struct prefix_index *index, bool managed,
                            const struct prefix_entry *inner_entry, struct pattern_use *best)
{
    const struct policy *source = managed ? policy_managed(linter->policy) : linter->policy;
    const struct rule *inner = &policy_rulebook(linter->policy)->rules[inner_entry->value];
    const struct prefix_entry *entry =
        prefix_index_find(index, inner_entry->scope, span_of(inner->pattern));
    /* With one answer in hand, a better one is not worth a long search. */
    for (size_t after = 0; entry && after < 32 && spend(linter, GLANCE_STEPS);
         entry = entry->next) {
        const struct rule *outer = &policy_rulebook(source)->rules[entry->value];
        after += best->by != NULL;
        if ((!best->by || outer->effect < best->by->effect) &&
            covers(linter, outer, managed, inner))
            *best = (struct pattern_use){.by = outer, .by_managed = managed};
    }
}

/* Searches the audiences that hold every actor that the pattern `actors` can name. */
static void search_book(struct linter *linter, bool managed, const char *actors,
                        const struct prefix_entry *inner_entry, struct pattern_use *best)
{
    const struct rulebook *book =
        policy_rulebook(managed ? policy_managed(linter->policy) : linter->policy);
    const struct prefix_entry *entry = prefix_index_find(&book->by_actor, 0, span_of(actors));
    for (; entry && spend(linter, GLANCE_STEPS); entry = entry->next) {
        const struct membership *wider = &book->memberships[entry->value];
        bool spares = strchr(actors, '*')
                          ? book->audiences[wider->audience].except.count > 0
                          : rulebook_leaves_out(book, wider->audience, span_of(actors));
        /* No name holds a star, so only a star can match one. */
        if (!spares && glob_text_matches(span_of(wider->actors), span_of(actors)))
            search_audience(linter, &book->audiences[wider->audience].rules, managed, inner_entry,
                            best);
    }
}

static void judge_for_actors(struct linter *linter, const char *actors,
                             const struct prefix_entry *entry)
{
    struct pattern_use *standing = &linter->standings[entry->value];
    if (standing->decides)
        return;
    struct pattern_use found = {.decides = true};
    search_book(linter, false, actors, entry, &found);
    if (policy_managed(linter->policy))
        search_book(linter, true, actors, entry, &found);
    if (found.decides || !standing->by || found.by->effect > standing->by->effect)
        *standing = found;
}

static void judge_all(struct linter *linter)
{
    const struct rulebook *book = policy_rulebook(linter->policy);
    /* For each audience, how many of its first patterns need no other look. */
    size_t *settled = xcalloc(book->audience_count + 1, sizeof(size_t));
    for (size_t i = 0; i < book->membership_count; i++) {
        const struct membership *membership = &book->memberships[i];
        const struct prefix_index *index = &book->audiences[membership->audience].rules;
        size_t *done = &settled[membership->audience];
        for (size_t j = *done; j < index->count; j++)
            judge_for_actors(linter, membership->actors, &index->entries[j]);
        while (*done < index->count && linter->standings[index->entries[*done].value].decides)
            ++*done;
    }
    free(settled);
}

static void report(json_t *findings, const struct rule *rule, const char *kind, size_t by,
                   const char *why)
{
    CLEANUP(string_free)
    char *message = xasprintf("%s %s:%s is %s: %s", effect_name(rule->effect),
                              action_name(rule->action, rule->application),
                              rule->set ? rule->set : rule->pattern, kind, why);
    json_array_append_new(findings,
                          json_pack("{ss sI so so}", "kind", kind, "rule", (json_int_t)rule->number,
                                    "by", by ? json_integer((json_int_t)by) : json_null(),
                                    "message", json_bytes(message)));
}

static void report_covered(json_t *findings, const struct rule *rule,
                           const struct pattern_use *standing)
{
    const struct rule *by = standing->by;
    bool shadowed = by->effect != rule->effect;
    bool still_reads = shadowed && rule->effect == EFFECT_ALLOW && by->action == ACTION_WRITE;
    CLEANUP(string_free)
    char *why =
        xasprintf("rule %zu%s says %s %s:%s for %s%s%s", by->number,
                  standing->by_managed ? " of the managed policy" : "", effect_name(by->effect),
                  action_name(by->action, by->application), by->pattern, by->actors,
                  rule->set || strpbrk(rule->actors, ",@") ? ", and the rest is covered too" : "",
                  still_reads ? "; this still allows reading" : "");
    report(findings, rule, shadowed ? "shadowed" : "redundant",
           standing->by_managed ? 0 : by->number, why);
}

/* Reports the patterns from `first` on that were written as one, and gives the next. */
static size_t report_resource(const struct linter *linter, size_t first, json_t *findings)
{
    const struct rulebook *book = policy_rulebook(linter->policy);
    const struct rule *rule = &book->rules[first];
    const struct pattern_use *weakest = &linter->standings[first];
    size_t next = first + 1;
    for (; next < book->rule_count && book->rules[next].continues; next++) {
        const struct pattern_use *standing = &linter->standings[next];
        if (weakest->by && (!standing->by || standing->by->effect > weakest->by->effect))
            weakest = standing;
    }

    if (rule->action == ACTION_ENV && !rule->set && rule->effect != EFFECT_DENY &&
        text_starts_with(rule->pattern, RESERVED_VARIABLES))
        report(findings, rule, "unreachable", 0, "no right matches " RESERVED_VARIABLES "*");
    else if (weakest->by)
        report_covered(findings, rule, weakest);
    else if (!weakest->decides)
        report(findings, rule, "unreachable", 0, "its sets of actors are empty");
    return next;
}

static void report_empty_rules(json_t *findings, size_t after, size_t before)
{
    for (size_t number = after + 1; number < before; number++)
        json_array_append_new(findings,
                              json_pack("{ss sI sn ss}", "kind", "unreachable", "rule",
                                        (json_int_t)number, "by", "message",
                                        "it is unreachable: its sets of resources are empty"));
}

/* Keeps the findings in the order of the rules, and gives the warnings. */
static json_t *report_remarks(const struct policy *policy, json_t *findings)
{
    json_t *warnings = json_array();
    size_t count = 0;
    const struct remark *remarks = policy_remarks(policy, &count);
    for (size_t i = 0, place = 0; i < count; i++) {
        json_int_t number = (json_int_t)remarks[i].rule;
        json_t *item =
            json_pack("{sI so}", "rule", number, "message", json_bytes(remarks[i].message));
        if (!remarks[i].refused) {
            json_array_append_new(warnings, item);
            continue;
        }
        while (place < json_array_size(findings) &&
               json_integer_value(json_object_get(json_array_get(findings, place), "rule")) <=
                   number)
            place++;
        json_put(item, "kind", json_string("miswritten"));
        json_put(item, "by", json_null());
        json_array_insert_new(findings, place, item);
    }
    return warnings;
}

json_t *lint_policy(const struct policy *policy, size_t max_steps)
{
    const struct rulebook *book = policy_rulebook(policy);
    struct linter linter = {policy, xcalloc(book->rule_count + 1, sizeof(struct pattern_use)),
                            max_steps, true};
    judge_all(&linter);

    json_t *findings = json_array();
    size_t number = 0;
    for (size_t i = 0; i < book->rule_count; i = report_resource(&linter, i, findings)) {
        report_empty_rules(findings, number, book->rules[i].number);
        number = book->rules[i].number;
    }
    report_empty_rules(findings, number, policy_rule_count(policy) + 1);
    free(linter.standings);
    json_t *warnings = report_remarks(policy, findings);
    return json_pack("{so so sb}", "findings", findings, "warnings", warnings, "complete",
                     linter.complete);
}
