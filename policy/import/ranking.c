#include "policy/import/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/match.h"

/* Beyond its budget a comparison proves nothing, and keeping every rule is always safe. */
#define GLANCE_STEPS 4
#define PAIR_STEPS 200

struct ranked {
    struct clause clause;
    const char *origin;
    size_t order;
    bool idle; /* it decides nothing */
};

struct settling {
    const struct ranking *ranking;
    struct draft *draft;
    size_t count;     /* of the clauses above the first that matches everything */
    enum effect rest; /* the effect of that one */
    size_t budget;
};

static const char *store(struct ranking *ranking, const char *text)
{
    if (!text)
        return NULL;
    strings_add(&ranking->storage, text);
    return ranking->storage.items[ranking->storage.count - 1];
}

void ranking_add(struct ranking *ranking, const struct draft *draft, struct clause clause)
{
    clause.pattern = store(ranking, clause.pattern);
    clause.text = store(ranking, clause.text);
    clause.reason = store(ranking, clause.reason);
    struct ranked item = {clause, draft->origin, ranking->count, false};
    *APPEND(ranking->items, ranking->count) = item;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *one = left;
    const struct ranked *other = right;
    if (one->clause.priority != other->clause.priority)
        return one->clause.priority > other->clause.priority ? -1 : 1;
    return one->order < other->order ? -1 : one->order > other->order;
}

static bool spend(struct settling *settling, size_t steps)
{
    settling->budget -= settling->budget < steps ? settling->budget : steps;
    return settling->budget > 0;
}

/* False if their first bytes show that they have nothing in common. */
static bool may_meet(const struct settling *settling, const char *one, const char *other)
{
    struct span left = match_head(one);
    struct span right = match_head(other);
    return action_syntax(settling->ranking->action) != SYNTAX_COMMAND ||
           memcmp(left.data, right.data, left.len < right.len ? left.len : right.len) == 0;
}

static bool overlaps(struct settling *settling, const struct clause *one,
                     const struct clause *other)
{
    struct comparison comparison = {settling->ranking->action, NULL, &settling->budget};
    CLEANUP(buf_done) struct buf example = {0};
    return may_meet(settling, one->pattern, other->pattern) &&
           (!spend(settling, PAIR_STEPS) ||
            compare_overlap(&comparison, one->pattern, other->pattern, &example) != FINDING_NONE);
}

static bool covers(struct settling *settling, const struct clause *outer,
                   const struct clause *inner)
{
    struct comparison comparison = {settling->ranking->action, NULL, &settling->budget};
    CLEANUP(buf_done) struct buf example = {0};
    return !outer->broadened && !outer->read_only &&
           may_meet(settling, outer->pattern, inner->pattern) && spend(settling, PAIR_STEPS) &&
           compare_excess(&comparison, inner->pattern, &outer->pattern, 1, &example) ==
               FINDING_NONE;
}

static void report(const struct settling *settling, const struct ranked *item,
                   enum import_outcome outcome, const char *message)
{
    const char *origin = settling->draft->origin;
    settling->draft->origin = item->origin;
    draft_report(settling->draft, outcome, item->clause.text, message);
    settling->draft->origin = origin;
}

static void report_outranked(const struct settling *settling, const struct ranked *item,
                             enum import_outcome outcome, const struct ranked *higher,
                             const char *consequence)
{
    CLEANUP(string_free)
    char *message = xasprintf(
        "%.300s outranks it%s",
        higher->clause.text ? higher->clause.text : "a rule of the tool's own", consequence);
    report(settling, item, outcome, message);
}

static void set_aside(const struct settling *settling, struct ranked *item,
                      const struct ranked *higher)
{
    item->idle = true;
    CLEANUP(string_free)
    char *consequence =
        xasprintf(", so it never decides on %s:%s", action_name(settling->ranking->action, NULL),
                  item->clause.pattern);
    if (item->clause.effect != higher->clause.effect && item->order >= settling->ranking->inherited)
        report_outranked(settling, item, OUTCOME_DROPPED, higher, consequence);
}

/* The most that the ranking for reads gives for all of the clause's pattern. */
static enum effect readable(struct settling *settling, const struct clause *clause)
{
    const struct ranking *reads = settling->ranking->reads;
    enum effect most = reads->rest;
    for (const struct ranked *read = reads->items;
         read < reads->items + reads->count && most < clause->effect &&
         spend(settling, GLANCE_STEPS);
         read++)
        if (!read->idle && read->clause.effect > most && covers(settling, &read->clause, clause))
            most = read->clause.effect;
    return most;
}

static void limit_to_reads(struct settling *settling)
{
    for (size_t i = 0; i < settling->ranking->count; i++) {
        struct ranked *item = &settling->ranking->items[i];
        enum effect most = readable(settling, &item->clause);
        if (most >= item->clause.effect)
            continue;
        item->clause.effect = most;
        report(settling, item, OUTCOME_DROPPED,
               "here writing allows reading, so it gives no more than the rules for reading do");
    }
}

static void find_rest(struct settling *settling)
{
    const struct ranking *ranking = settling->ranking;
    const char *all = ranking->outside                         ? "/**"
                      : action_is_file_access(ranking->action) ? "**"
                                                               : "*";
    struct ranked *items = ranking->items;
    size_t last = 0;
    while (last < ranking->count &&
           (items[last].clause.broadened || strcmp(items[last].clause.pattern, all) != 0))
        last++;
    settling->count = last;
    settling->rest = last < ranking->count ? items[last].clause.effect : EFFECT_DENY;
    for (size_t i = last + 1; i < ranking->count; i++)
        set_aside(settling, &items[i], &items[last]);
}

static void find_idle(struct settling *settling)
{
    struct ranked *items = settling->ranking->items;
    for (size_t i = 0; i < settling->count; i++)
        for (size_t j = 0; j < i && !items[i].idle && spend(settling, GLANCE_STEPS); j++)
            if (!items[j].idle && items[j].clause.effect != items[i].clause.effect &&
                covers(settling, &items[j].clause, &items[i].clause))
                set_aside(settling, &items[i], &items[j]);
}

/* The first in [from, to) that overlaps the clause and is more lenient, or NULL. */
static const struct ranked *find_lenient(struct settling *settling, const struct clause *clause,
                                         size_t from, size_t to)
{
    const struct ranked *items = settling->ranking->items;
    for (size_t i = from; i < to && spend(settling, GLANCE_STEPS); i++)
        if (!items[i].idle && items[i].clause.effect > clause->effect &&
            overlaps(settling, &items[i].clause, clause))
            return &items[i];
    return NULL;
}

/* An ask or deny that something outranks can go, if nothing below it is more lenient. */
static bool can_go(struct settling *settling, size_t index)
{
    const struct ranked *item = &settling->ranking->items[index];
    const struct ranked *higher = find_lenient(settling, &item->clause, 0, index);
    bool outside = settling->ranking->outside;
    if (!higher && !outside)
        return false;
    enum effect rest = outside && settling->rest == EFFECT_ASK ? EFFECT_DENY : settling->rest;
    bool needed = rest > item->clause.effect ||
                  find_lenient(settling, &item->clause, index + 1, settling->count) ||
                  settling->budget == 0;
    if (higher && needed)
        report_outranked(settling, item, OUTCOME_BROADENED, higher,
                         " there, but here the stricter of the two wins");
    else if (higher && rest < item->clause.effect)
        report_outranked(settling, item, OUTCOME_BROADENED, higher,
                         ", so the rest of it is now denied");
    return !needed;
}

/* Where all else is denied, an ask gives something. So a broadened one must stay in an allow. */
static void confine_ask(struct settling *settling, struct ranked *item)
{
    const struct ranked *items = settling->ranking->items;
    for (size_t i = 0; i < settling->count && spend(settling, GLANCE_STEPS); i++)
        if (!items[i].idle && items[i].clause.effect == EFFECT_ALLOW &&
            covers(settling, &items[i].clause, &item->clause))
            return;
    item->idle = !find_lenient(settling, &item->clause, 0, settling->count) && settling->budget > 0;
    item->clause.effect = EFFECT_DENY;
    report(settling, item, OUTCOME_BROADENED,
           "as an ask it would reach what is denied there, so it is denied");
}

enum effect ranking_settle(struct ranking *ranking, struct draft *draft)
{
    struct settling settling = {ranking, draft, .budget = COMPARE_BUDGET};
    if (ranking->count > 0)
        qsort(ranking->items, ranking->count, sizeof(*ranking->items), compare_ranks);
    if (ranking->reads)
        limit_to_reads(&settling);
    find_rest(&settling);
    find_idle(&settling);
    for (size_t i = 0; i < settling.count && settling.rest == EFFECT_DENY; i++) {
        struct ranked *item = &ranking->items[i];
        if (!item->idle && item->clause.broadened && item->clause.effect == EFFECT_ASK)
            confine_ask(&settling, item);
    }
    for (size_t i = 0; i < settling.count; i++) {
        const struct clause *clause = &ranking->items[i].clause;
        if (ranking->items[i].idle || (clause->effect != EFFECT_ALLOW && can_go(&settling, i)))
            continue;
        if (clause->read_only)
            draft_add_read_only(draft, clause->pattern);
        else
            draft_add(draft, clause->effect, ranking->action, clause->pattern, clause->reason);
    }
    if (settling.budget == 0)
        draft_report(
            draft, OUTCOME_NOTE, action_name(ranking->action, NULL),
            "there are too many rules to compare, so of two that overlap the stricter wins");
    ranking->rest = settling.rest;
    return ranking->rest;
}

void ranking_done(struct ranking *ranking)
{
    free(TAKE(ranking->items));
    ranking->count = 0;
    strings_done(&ranking->storage);
}
