#include "policy/document/rulebook.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/pattern/secret_route.h"

/* Reads and writes bear on each other, so they share a scope. Scopes may collide harmlessly. */
static uint32_t scope_of(enum action action, const char *application)
{
    uint32_t scope = action == ACTION_WRITE ? ACTION_READ : action;
    if (action == ACTION_APPLICATION)
        for (const char *byte = application; *byte; byte++)
            scope = scope * 31 + (unsigned char)*byte;
    return scope;
}

size_t rulebook_add_rule(struct rulebook *book, const struct rule *rule)
{
    *APPEND(book->rules, book->rule_count) = *rule;
    return book->rule_count - 1;
}

size_t rulebook_add_audience(struct rulebook *book, char *const *actor_patterns, size_t count)
{
    size_t audience = book->audience_count;
    *APPEND(book->audiences, book->audience_count) = (struct audience){0};
    for (size_t i = 0; i < count; i++) {
        prefix_index_add(&book->by_actor, 0, match_head(actor_patterns[i]), book->membership_count);
        *APPEND(book->memberships, book->membership_count) =
            (struct membership){actor_patterns[i], audience};
    }
    return audience;
}

void rulebook_address(struct rulebook *book, size_t rule, size_t audience)
{
    const struct rule *added = &book->rules[rule];
    struct span key = match_head(added->pattern);
    if (added->action == ACTION_EXEC && added->effect != EFFECT_ALLOW)
        key = command_pattern_key(key);
    if (added->action == ACTION_SECRET) /* a deny also matches other spellings of its route */
        key.len = MIN(key.len, secret_route_name(added->pattern).len);
    prefix_index_add(&book->audiences[audience].rules, scope_of(added->action, added->application),
                     key, rule);
}

void rulebook_except(struct rulebook *book, size_t audience, const char *actor_pattern)
{
    prefix_index_add(&book->audiences[audience].except, 0, match_head(actor_pattern),
                     book->exception_count);
    *APPEND(book->exceptions, book->exception_count) = actor_pattern;
}

static void forget_table(struct audience *audience)
{
    free(TAKE(audience->tabled));
    free(TAKE(audience->others));
    string_free(&audience->table_key);
    audience->tabled_count = audience->other_count = 0;
}

/* Before its index is sorted, so that the rules are in their own order. */
static void plan_table(const struct rulebook *book, struct audience *audience)
{
    if (audience->rules.count < RULE_TABLE_MIN_RULES)
        return;
    for (size_t i = 0; i < audience->rules.count; i++) {
        size_t rule = audience->rules.entries[i].value;
        if (rule_table_takes(&book->rules[rule]))
            *APPEND(audience->tabled, audience->tabled_count) = rule;
        else if (book->rules[rule].action != ACTION_EXEC)
            *APPEND(audience->others, audience->other_count) = rule;
    }
    if (audience->tabled_count < RULE_TABLE_MIN_RULES) {
        forget_table(audience);
        return;
    }
    audience->table_key = xmalloc(RULE_TABLE_KEY_DIGITS + 1);
    rule_table_name(book->rules, audience->tabled, audience->tabled_count, audience->table_key);
}

void rulebook_seal(struct rulebook *book)
{
    prefix_index_seal(&book->by_actor);
    for (size_t i = 0; i < book->audience_count; i++) {
        plan_table(book, &book->audiences[i]);
        prefix_index_seal(&book->audiences[i].rules);
        prefix_index_seal(&book->audiences[i].except);
    }
}

bool rulebook_leaves_out(const struct rulebook *book, size_t audience, struct span actor)
{
    const struct prefix_entry *entry =
        prefix_index_find(&book->audiences[audience].except, 0, actor);
    while (entry && !glob_text_matches(span_of(book->exceptions[entry->value]), actor))
        entry = entry->next;
    return entry != NULL;
}

/* Moves *entry on to the next audience that `actor` belongs to. */
static bool next_audience(const struct rulebook *book, struct span actor,
                          const struct prefix_entry **entry, size_t *audience)
{
    while (*entry) {
        const struct membership *membership = &book->memberships[(*entry)->value];
        *entry = (*entry)->next;
        *audience = membership->audience;
        if (glob_text_matches(span_of(membership->actors), actor) &&
            !rulebook_leaves_out(book, *audience, actor))
            return true;
    }
    return false;
}

struct rulebook_search {
    const struct rulebook *book;
    const struct prefix_index *index;
    const struct request *request;
    struct tally *tally;
};

static void tally_spelling(void *context, const char *spelling)
{
    const struct rulebook_search *search = context;
    const struct request *request = search->request;
    uint32_t scope = scope_of(request->action, request->application);
    const struct prefix_entry *entry = prefix_index_find(search->index, scope, span_of(spelling));
    for (; entry; entry = entry->next)
        tally_add(search->tally, &search->book->rules[entry->value], request);
}

static void tally_audience(const struct rulebook *book, const struct prefix_index *index,
                           const struct request *request, struct tally *tally)
{
    struct rulebook_search search = {book, index, request, tally};
    if (request->action == ACTION_EXEC) {
        if (command_each_key(&request->command, tally_spelling, &search))
            return;
        for (size_t i = 0; i < index->count; i++)
            if (index->entries[i].scope == ACTION_EXEC)
                tally_add(tally, &book->rules[index->entries[i].value], request);
    } else if (action_syntax(request->action) == SYNTAX_PATH) {
        for (size_t i = 0; i < PATH_SPACES; i++)
            if (request->paths[i])
                tally_spelling(&search, request->paths[i]);
    } else {
        tally_spelling(&search, request->resource);
    }
}

static const struct tally *cached_tally(const struct rulebook *book, size_t audience,
                                        const struct request *request, struct tally_cache *cache)
{
    size_t size = COUNT(cache->audiences);
    for (size_t i = 0; i < cache->count && i < size; i++)
        if (cache->audiences[i] == audience)
            return &cache->tallies[i];

    /* The first audiences keep their places, since wide ones turn up with the first actor. */
    size_t slot = cache->count < size ? cache->count++ : size - 1;
    cache->audiences[slot] = audience;
    cache->tallies[slot] = (struct tally){0};
    tally_audience(book, &book->audiences[audience].rules, request, &cache->tallies[slot]);
    return &cache->tallies[slot];
}

void rulebook_tally(const struct rulebook *book, const char *actor, const struct request *request,
                    struct tally_cache *cache, struct tally *tally)
{
    struct span name = span_of(actor);
    const struct prefix_entry *entry = prefix_index_find(&book->by_actor, 0, name);
    for (size_t audience; next_audience(book, name, &entry, &audience);)
        tally_merge(tally, cached_tally(book, audience, request, cache));
}

bool rulebook_plainly_allows(const struct rulebook *book, const char *actor,
                             const struct right *right,
                             bool (*gives)(const void *context, const struct rule *rule),
                             const void *context)
{
    size_t tried = 0;
    struct span name = span_of(actor);
    const struct prefix_entry *member = prefix_index_find(&book->by_actor, 0, name);
    for (size_t audience; next_audience(book, name, &member, &audience);) {
        const struct prefix_entry *entry =
            prefix_index_find(&book->audiences[audience].rules,
                              scope_of(right->action, right->application), span_of(right->pattern));
        for (; entry && tried < COMPARE_PLAIN_MAX; entry = entry->next) {
            const struct rule *rule = &book->rules[entry->value];
            if (rule->effect != EFFECT_ALLOW || rule->action != right->action)
                continue;
            if (gives(context, rule))
                return true;
            tried++;
        }
    }
    return false;
}

bool rulebook_treats_alike(const struct rulebook *book, const char *actor, const char *other)
{
    const struct prefix_entry *left = prefix_index_find(&book->by_actor, 0, span_of(actor));
    const struct prefix_entry *right = prefix_index_find(&book->by_actor, 0, span_of(other));
    for (size_t left_audience = 0, right_audience = 0; left_audience == right_audience;) {
        bool left_goes_on = next_audience(book, span_of(actor), &left, &left_audience);
        bool right_goes_on = next_audience(book, span_of(other), &right, &right_audience);
        if (!left_goes_on || !right_goes_on)
            return left_goes_on == right_goes_on;
    }
    return false;
}

static void add_once(struct audiences *audiences, size_t audience)
{
    for (size_t i = 0; i < audiences->count; i++)
        if (audiences->items[i] == audience)
            return;
    *APPEND(audiences->items, audiences->count) = audience;
}

static int compare_indexes(const void *left, const void *right)
{
    size_t first = *(const size_t *)left;
    size_t second = *(const size_t *)right;
    return (first > second) - (first < second);
}

void rulebook_fill(const struct rulebook *book, bool (*wanted)(const struct rule *rule),
                   struct layer *layer, struct audiences *large)
{
    size_t *found = NULL;
    size_t count = 0;
    struct span name = span_of(layer->actor);
    const struct prefix_entry *entry = prefix_index_find(&book->by_actor, 0, name);
    for (size_t audience; next_audience(book, name, &entry, &audience);) {
        const struct audience *own = &book->audiences[audience];
        bool is_large = large && own->table_key;
        if (is_large)
            add_once(large, audience);
        for (size_t i = 0; i < (is_large ? own->other_count : own->rules.count); i++) {
            size_t rule = is_large ? own->others[i] : own->rules.entries[i].value;
            if (wanted(&book->rules[rule]))
                *APPEND(found, count) = rule;
        }
    }
    if (count > 1)
        qsort(found, count, sizeof(*found), compare_indexes);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || found[i] != found[i - 1])
            *APPEND(layer->rules, layer->rule_count) = book->rules[found[i]];
    free(found);
}

void rulebook_done(struct rulebook *book)
{
    for (size_t i = 0; i < book->audience_count; i++) {
        forget_table(&book->audiences[i]);
        prefix_index_done(&book->audiences[i].rules);
        prefix_index_done(&book->audiences[i].except);
    }
    free(book->exceptions);
    prefix_index_done(&book->by_actor);
    free(book->audiences);
    free(book->memberships);
    free(book->rules);
    *book = (struct rulebook){0};
}
