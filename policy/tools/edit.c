#include "policy/tools/edit.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/pattern.h"

static struct written_rule rule_at(const json_t *rules, size_t index)
{
    struct error err;
    struct written_rule rule = {0};
    if (written_rule_from_json(json_array_get(rules, index), &rule, &err) < 0)
        abort();
    return rule;
}

void edit_describe(const struct written_rule *rule, struct buf *out)
{
    CLEANUP(string_free) char *actions = strings_join(&rule->actions, ",");
    CLEANUP(string_free) char *resources = strings_join(&rule->resources, ", ");
    CLEANUP(string_free) char *actors = strings_join(&rule->actors, ", ");
    buf_printf(out, "%s %s:%s %s %s", effect_name(rule->effect), actions, resources,
               rule->effect == EFFECT_ASK ? "for" : "to", actors);
    for (size_t i = 0; i < rule->except.count; i++)
        buf_printf(out, "%s %s", i > 0 ? "," : " except", rule->except.items[i]);
    if (rule->personal)
        buf_add_text(out, " on personal files");
    for (size_t i = 0; i < rule->repos.paths.count; i++)
        buf_printf(out, "%s %s",
                   i > 0              ? ","
                   : rule->repos.only ? " in"
                                      : " outside",
                   rule->repos.paths.items[i]);
    if (rule->when)
        buf_printf(out, " when %s", rule->when);
    if (rule->reason)
        buf_printf(out, " (%s)", rule->reason);
}

size_t edit_find(const json_t *rules, const json_t *rule)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (json_equal(json_array_get(rules, i), rule))
            return i + 1;
    return 0;
}

/* One spelling for "src", "./src/" and the like. Else it is the text as it stands. */
static char *spelling(const char *action_text, const char *resource)
{
    struct error err;
    enum action action;
    char *normal = NULL;
    if (action_parse(action_text, &action, &err) < 0 ||
        pattern_normalize_or_set(action, resource, &normal, &err) < 0)
        return xstrdup(resource);
    if (action_syntax(action) == SYNTAX_PATH && text_ends_with(normal, "/**"))
        normal[strlen(normal) - strlen("/**")] = '\0';
    return normal;
}

static void add_others(struct strings *out, const struct strings *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], item) != 0)
            strings_add(out, list->items[i]);
}

static void add_unless_empty(json_t *rules, const struct written_rule *whole, struct strings actors,
                             struct strings actions, struct strings resources)
{
    struct written_rule part = *whole;
    part.actors = actors;
    part.actions = actions;
    part.resources = resources;
    if (actors.count > 0 && actions.count > 0 && resources.count > 0)
        json_array_append_new(rules, written_rule_to_json(&part));
}

/* Appends what is left of the rule without the clause, unless the rule does not name it. */
static bool add_remainder(json_t *rules, const struct written_rule *rule,
                          const struct written_rule *clause)
{
    const char *action = clause->actions.items[0];
    const char *repo = clause->repos.only ? clause->repos.paths.items[0] : NULL;
    if (repo ? repos_test(&rule->repos, repo) == TRUTH_FALSE : rule->repos.only)
        return false;
    if (rule->effect != clause->effect || !strings_contain(&rule->actions, action) ||
        !strings_contain(&rule->actors, clause->actors.items[0]) ||
        !written_rule_same_when(rule, clause))
        return false;

    CLEANUP(string_free) char *unwanted = spelling(action, clause->resources.items[0]);
    CLEANUP(strings_done) struct strings resources = {0};
    CLEANUP(strings_done) struct strings taken = {0};
    for (size_t i = 0; i < rule->resources.count; i++) {
        CLEANUP(string_free) char *resource = spelling(action, rule->resources.items[i]);
        strings_add(strcmp(resource, unwanted) == 0 ? &taken : &resources,
                    rule->resources.items[i]);
    }
    if (taken.count == 0)
        return false;

    CLEANUP(strings_done) struct strings actors = {0};
    CLEANUP(strings_done) struct strings actions = {0};
    add_others(&actors, &rule->actors, clause->actors.items[0]);
    add_others(&actions, &rule->actions, action);
    add_unless_empty(rules, rule, actors, rule->actions, rule->resources);
    add_unless_empty(rules, rule, clause->actors, actions, rule->resources);
    add_unless_empty(rules, rule, clause->actors, clause->actions, resources);

    struct written_rule elsewhere = *rule;
    CLEANUP(repos_done) struct repos others = {0};
    if (repo && repos_without(&rule->repos, repo, &others)) {
        elsewhere.repos = others;
        add_unless_empty(rules, &elsewhere, clause->actors, clause->actions, taken);
    }
    return true;
}

bool edit_remove(json_t *rules, const struct written_rule *clause)
{
    CLEANUP(json_free) json_t *before = json_copy(rules);
    json_array_clear(rules);
    bool found = false;
    for (size_t i = 0; i < json_array_size(before); i++) {
        CLEANUP(written_rule_done) struct written_rule rule = rule_at(before, i);
        if (add_remainder(rules, &rule, clause))
            found = true;
        else
            json_array_append(rules, json_array_get(before, i));
    }
    return found;
}

static struct strings only(const struct strings *list, size_t index)
{
    return (struct strings){&list->items[index], 1};
}

static void put_clause(json_t *clauses, const char *text, json_t *details)
{
    json_put(details, "text", json_bytes(text));
    json_object_set_new_nocheck(clauses, text, details);
}

static size_t clause_count(const struct written_rule *rule)
{
    return rule->actors.count * rule->actions.count * rule->resources.count;
}

/* One actor, action and resource of the rule, from which it borrows. */
static struct written_rule clause_at(const struct written_rule *rule, size_t index)
{
    size_t resources = rule->resources.count;
    size_t for_each_actor = rule->actions.count * resources;
    struct written_rule clause = *rule;
    clause.actors = only(&rule->actors, index / for_each_actor);
    clause.actions = only(&rule->actions, index % for_each_actor / resources);
    clause.resources = only(&rule->resources, index % resources);
    return clause;
}

static void put_rule(json_t *clauses, const struct written_rule *rule, size_t number)
{
    for (size_t i = 0; i < clause_count(rule); i++) {
        struct written_rule clause = clause_at(rule, i);
        CLEANUP(buf_done) struct buf text = {0};
        edit_describe(&clause, &text);
        json_t *details = written_rule_to_json(&clause);
        json_put(details, "rule", json_integer((json_int_t)number));
        put_clause(clauses, buf_text(&text), details);
    }
}

static void put_set(json_t *clauses, const json_t *sets, const char *name)
{
    struct error err;
    CLEANUP(strings_done) struct strings members = {0};
    if (json_get_strings(sets, name, REQUIRED, &members, &err) < 0)
        abort();
    strings_trim(&members);
    /* An empty set counts too: it may replace a built-in one. */
    for (size_t i = 0; i < members.count || i == 0; i++) {
        const char *member = members.count > 0 ? members.items[i] : NULL;
        CLEANUP(string_free)
        char *text =
            xasprintf("set @%s %s%s", name, member ? "holds " : "is empty", member ? member : "");
        put_clause(clauses, text, json_pack("{ss so}", "set", name, "member", json_bytes(member)));
    }
}

/* How many rules two policies share at their start, and then at their end. */
struct shared_rules {
    size_t first;
    size_t last;
};

static struct shared_rules find_shared(const json_t *rules, const json_t *others)
{
    size_t count = json_array_size(rules);
    size_t other_count = json_array_size(others);
    size_t most = count < other_count ? count : other_count;
    struct shared_rules shared = {0};
    while (shared.first < most &&
           json_equal(json_array_get(rules, shared.first), json_array_get(others, shared.first)))
        shared.first++;
    while (shared.first + shared.last < most &&
           json_equal(json_array_get(rules, count - shared.last - 1),
                      json_array_get(others, other_count - shared.last - 1)))
        shared.last++;
    return shared;
}

/* What a shared rule says is no change, wherever else it is said. */
static void drop_shared(const json_t *rules, struct shared_rules shared, json_t *old, json_t *new)
{
    for (size_t i = 0;
         i < shared.first + shared.last && json_object_size(old) + json_object_size(new) > 0; i++) {
        size_t index = i < shared.first ? i : json_array_size(rules) - (i - shared.first) - 1;
        CLEANUP(written_rule_done) struct written_rule rule = rule_at(rules, index);
        for (size_t j = 0; j < clause_count(&rule); j++) {
            struct written_rule clause = clause_at(&rule, j);
            CLEANUP(buf_done) struct buf text = {0};
            edit_describe(&clause, &text);
            json_object_del(old, buf_text(&text));
            json_object_del(new, buf_text(&text));
        }
    }
}

/* Each thing that the policy says outside its shared rules, by its text. */
static json_t *clauses_of(const json_t *document, struct shared_rules shared)
{
    json_t *clauses = json_object();
    json_t *sets = json_object_get(document, "sets");
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (sets, name, unused)
        put_set(clauses, sets, name);
    const json_t *rules = json_object_get(document, "rules");
    for (size_t i = shared.first; i + shared.last < json_array_size(rules); i++) {
        CLEANUP(written_rule_done) struct written_rule rule = rule_at(rules, i);
        put_rule(clauses, &rule, i + 1);
    }
    return clauses;
}

static void add_missing(json_t *changes, const char *change, json_t *clauses, const json_t *others)
{
    const char *text = NULL;
    json_t *clause = NULL;
    json_object_foreach (clauses, text, clause) {
        if (json_object_get(others, text))
            continue;
        json_put(clause, "change", json_bytes(change));
        json_array_append(changes, clause);
    }
}

json_t *edit_difference(const json_t *from, const json_t *to)
{
    const json_t *rules = json_object_get(from, "rules");
    struct shared_rules shared = find_shared(rules, json_object_get(to, "rules"));
    CLEANUP(json_free) json_t *old = clauses_of(from, shared);
    CLEANUP(json_free) json_t *new = clauses_of(to, shared);
    drop_shared(rules, shared, old, new);
    json_t *changes = json_array();
    add_missing(changes, "removed", old, new);
    add_missing(changes, "added", new, old);
    return changes;
}
