#include "policy/document/sets.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/document/policy.h"
#include "policy/pattern/match.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"
#include "policy/rules/preset.h"

enum set_progress { UNSEEN, OPEN, FLATTENED };

struct sets_builder {
    struct sets *sets;
    const json_t *definitions;
    const json_t *own;           /* those of them that the policy wrote, or NULL */
    enum set_progress *progress; /* for each set */
    size_t member_count;
    size_t reading_count; /* beyond one for each member */
};

static int compare_sets(const void *left, const void *right)
{
    return strcmp(((const struct set *)left)->name, ((const struct set *)right)->name);
}

static int compare_name(const void *name, const void *set)
{
    return strcmp(name, ((const struct set *)set)->name);
}

static const struct set *find(const struct sets *sets, const char *name)
{
    return bsearch(name, sets->items, sets->count, sizeof(*sets->items), compare_name);
}

int sets_get(const struct sets *sets, const char *name, const struct set **out, struct error *err)
{
    *out = find(sets, name);
    if (!*out)
        return error_set(err, ERR_USAGE, "unknown set %.140s; define it in the policy's \"sets\"",
                         name);
    return 0;
}

static bool is_unlisted(const struct set *set)
{
    return strcmp(set->name, SET_UNLISTED) == 0 && set->members.count == 1 &&
           strcmp(set->members.items[0], "*") == 0;
}

static void read_patterns(struct set *set, enum syntax syntax)
{
    struct error unreadable;
    bool is_worktree = syntax == SYNTAX_PATH && is_unlisted(set);
    for (size_t i = 0; i < set->members.count; i++) {
        char *pattern = NULL;
        const char *member = is_worktree ? "**" : set->members.items[i];
        if (pattern_normalize_syntax(syntax, member, &pattern, &unreadable) < 0) {
            strings_done(&set->patterns[syntax]);
            return;
        }
        strings_adopt(&set->patterns[syntax], pattern);
    }
    set->readable[syntax] = true;
}

/* A member that only an earlier release accepts keeps its literal reading. */
static void read_readings(struct sets_builder *builder, struct set *set, enum syntax syntax)
{
    struct strings *readings = &set->readings[syntax];
    struct error unreadable;
    for (size_t i = 0; i < set->members.count; i++) {
        const char *member = set->members.items[i];
        size_t before = readings->count;
        set->cut_short |= builder->reading_count > POLICY_MAX_PATTERNS;
        if (!set->cut_short && readings_add_syntax(syntax, member, readings, &unreadable) == 0) {
            builder->reading_count += readings->count - before - 1;
        } else if (set->readable[syntax]) {
            builder->reading_count += READINGS_MAX;
            strings_add(readings, set->patterns[syntax].items[i]);
        } else {
            strings_done(readings);
            return;
        }
    }
}

static bool has_more_readings(const struct set *set)
{
    for (size_t i = 0; i < set->members.count; i++)
        if (readings_may_differ(set->members.items[i]))
            return true;
    return false;
}

static int flatten(struct sets_builder *builder, size_t index, size_t depth, struct error *err);

static int add_member(struct sets_builder *builder, struct set *set, const char *member,
                      size_t depth, struct error *err)
{
    const struct set *inner = NULL;
    if (pattern_is_set(member) &&
        (sets_get(builder->sets, member, &inner, err) < 0 ||
         flatten(builder, (size_t)(inner - builder->sets->items), depth + 1, err) < 0))
        return -1;
    /* A release's new built-in sets must not push a stored policy over the limit. */
    if (json_object_get(builder->own, set->name + 1))
        builder->member_count += inner ? inner->members.count : 1;
    if (builder->member_count > POLICY_MAX_PATTERNS)
        return error_set(err, ERR_TOO_LARGE, "the sets hold more than %d members in all",
                         POLICY_MAX_PATTERNS);
    if (inner)
        strings_add_all(&set->members, &inner->members);
    else
        strings_add(&set->members, member);
    return 0;
}

static int flatten(struct sets_builder *builder, size_t index, size_t depth, struct error *err)
{
    struct set *set = &builder->sets->items[index];
    if (builder->progress[index] == FLATTENED)
        return 0;
    if (builder->progress[index] == OPEN)
        return error_set(err, ERR_USAGE, "%s contains itself; break the cycle", set->name);
    if (depth > SETS_MAX_DEPTH)
        return error_set(err, ERR_TOO_LARGE, "sets nest more than %d deep", SETS_MAX_DEPTH);

    builder->progress[index] = OPEN;
    CLEANUP(strings_done) struct strings written = {0};
    const char *key = set->name + 1;
    const json_t *source = json_object_get(builder->own, key) ? builder->own : builder->definitions;
    if (json_get_strings(source, key, REQUIRED, &written, err) < 0)
        return -1;
    strings_trim(&written);
    for (size_t i = 0; i < written.count; i++)
        if (add_member(builder, set, written.items[i], depth, err) < 0)
            return json_blame_string(err, source, key, i);
    strings_sort_unique(&set->members);
    bool more = has_more_readings(set);
    for (enum syntax syntax = 0; syntax < SYNTAX_COUNT; syntax++) {
        read_patterns(set, syntax);
        if (more)
            read_readings(builder, set, syntax);
    }
    builder->progress[index] = FLATTENED;
    return 0;
}

int sets_from_json(const json_t *definitions, struct sets *out, struct error *err)
{
    CLEANUP(json_free) json_t *all = preset_sets();
    if (definitions && json_object_update(all, (json_t *)definitions) < 0)
        abort();
    if (json_object_size(definitions) > POLICY_MAX_RULES)
        return error_set(err, ERR_TOO_LARGE, "a policy holds at most %d sets", POLICY_MAX_RULES);

    out->items = xcalloc(json_object_size(all), sizeof(*out->items));
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (all, name, unused) {
        if (name_check_set(name, err) < 0)
            return json_blame(err, definitions, name);
        out->items[out->count++].name = xasprintf("@%s", name);
    }
    qsort(out->items, out->count, sizeof(*out->items), compare_sets);

    struct sets_builder builder = {
        out, all, definitions, xcalloc(out->count, sizeof(enum set_progress)), 0, 0};
    size_t done = 0;
    while (done < out->count && flatten(&builder, done, 0, err) == 0)
        done++;
    free(builder.progress);
    return done == out->count ? 0 : error_wrap(err, "set %s", out->items[done].name);
}

int sets_get_patterns(const struct sets *sets, const char *name, enum action action,
                      const struct strings **out, struct error *err)
{
    const struct set *set = NULL;
    if (sets_get(sets, name, &set, err) < 0)
        return -1;
    for (size_t i = 0; i < set->members.count; i++) {
        CLEANUP(string_free) char *pattern = NULL;
        if (pattern_normalize(action, set->members.items[i], &pattern, err) < 0)
            return error_wrap(err, "\"%.200s\" in the set %s", set->members.items[i], name);
    }
    *out = &set->patterns[action_syntax(action)];
    return 0;
}

int sets_check_use(const struct sets *sets, const struct right *right, struct error *err)
{
    const struct set *set = NULL;
    if (sets_get(sets, right->pattern, &set, err) < 0)
        return -1;
    if (is_unlisted(set) && right->effect != EFFECT_ASK)
        return error_set(err, ERR_USAGE,
                         "only an ask can name " SET_UNLISTED "; what no rule allows is denied "
                         "already, and * allows everything");
    if (set->cut_short && right->effect != EFFECT_ALLOW)
        return error_set(err, ERR_TOO_LARGE,
                         "the sets' braces and brackets stand for more than %d patterns in all",
                         POLICY_MAX_PATTERNS);
    for (size_t i = 0; i < set->members.count; i++) {
        CLEANUP(strings_done) struct strings readings = {0};
        const char *member = set->members.items[i];
        if (readings_add(right->action, right->application, right->effect, member, &readings, err) <
            0)
            return error_wrap(err, "\"%.200s\" in the set %s", member, set->name);
    }
    return 0;
}

struct resolved sets_resolve(const struct sets *sets, const struct right *right)
{
    struct resolved resolved = {
        .rule = {.effect = right->effect,
                 .action = right->action,
                 .application = right->application,
                 .pattern = right->pattern},
        .count = 1,
    };
    if (!pattern_is_set(right->pattern))
        return resolved;

    resolved.rule.set = right->pattern;
    const struct set *set = find(sets, right->pattern);
    enum syntax syntax = action_syntax(right->action);
    if (set && right->effect != EFFECT_ALLOW && set->readings[syntax].count > 0) {
        resolved.members = set->readings[syntax].items;
        resolved.count = set->readings[syntax].count;
    } else if (set && set->readable[syntax]) {
        resolved.members = set->patterns[syntax].items;
        resolved.count = set->patterns[syntax].count;
    } else if (right->effect == EFFECT_ALLOW) {
        resolved.count = 0;
    } else {
        resolved.rule.effect = EFFECT_DENY;
        resolved.rule.pattern = match_everything(right->action);
        resolved.rule.reason = "the policy no longer has this set, or not for this action";
    }
    return resolved;
}

struct rule resolved_rule(const struct resolved *resolved, size_t index)
{
    struct rule rule = resolved->rule;
    if (resolved->members)
        rule.pattern = resolved->members[index];
    return rule;
}

void sets_done(struct sets *sets)
{
    for (size_t i = 0; i < sets->count; i++) {
        free(sets->items[i].name);
        strings_done(&sets->items[i].members);
        for (size_t syntax = 0; syntax < SYNTAX_COUNT; syntax++) {
            strings_done(&sets->items[i].patterns[syntax]);
            strings_done(&sets->items[i].readings[syntax]);
        }
    }
    free(sets->items);
    *sets = (struct sets){0};
}
