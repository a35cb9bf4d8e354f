#include "policy/decide/path_rules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/decide/verdict.h"
#include "policy/pattern/glob.h"

#define MAX_LAYERS 64
#define FIRST_CAPACITY 32

bool path_rules_add(struct path_rules *rules, struct path_rule rule)
{
    CLEANUP(string_free)
    char *key = xasprintf("%d %d %d %" PRIx64 " %s", (int)rule.role, (int)rule.kind, rule.asks,
                          rule.layer, rule.pattern);
    if (json_object_get(rules->known, key))
        return false;
    if (!rules->known)
        rules->known = json_object();
    json_object_set_new_nocheck(rules->known, key, json_null());
    rule.pattern = xstrdup(rule.pattern);
    *APPEND(rules->items, rules->count) = rule;
    return true;
}

void path_rules_add_at(struct path_rules *rules, const char *path, const char *below,
                       struct path_rule rule)
{
    CLEANUP(string_free) char *top = glob_escape(path);
    CLEANUP(string_free) char *pattern = path_join(top, below);
    rule.pattern = pattern;
    path_rules_add(rules, rule);
}

static struct path_rule path_rule_of(const struct rule *rule, uint64_t layer)
{
    bool reads = rule->action == ACTION_READ;
    if (rule->effect == EFFECT_ALLOW)
        return (struct path_rule){reads ? ROLE_ALLOW_READ : ROLE_ALLOW_WRITE, .layer = layer};
    bool obeyed = !reads && rule->effect == EFFECT_DENY && rule->set &&
                  strcmp(rule->set, SET_OBEYED_FILES) == 0;
    return (struct path_rule){reads ? ROLE_DENY_READ : ROLE_DENY_WRITE,
                              .kind = rule->personal ? DENY_PERSONAL
                                      : obeyed       ? DENY_OBEYED
                                                     : DENY_EVERYTHING,
                              .asks = rule->effect == EFFECT_ASK, .of_project = rule->of_project};
}

bool path_rules_is_cache(const struct rule *rule)
{
    return rule->set && rule->effect == EFFECT_ALLOW && rule->action == ACTION_READ &&
           strcmp(rule->set, SET_CACHES) == 0 && text_starts_with(rule->pattern, "~/") &&
           glob_is_literal(span_of(rule->pattern));
}

/* An allow gives only reading. The grant cannot ask about these paths, so an ask hides them. */
static void add_toolchains(struct path_rules *rules, const struct toolchains *toolchains,
                           struct path_rule rule)
{
    if (rule.role == ROLE_ALLOW_WRITE)
        rule.role = ROLE_ALLOW_READ;
    if (rule.role != ROLE_ALLOW_READ)
        rule = (struct path_rule){rule.role, .why = "a rule holds back " SET_TOOLCHAINS};
    for (size_t i = 0; toolchains && i < toolchains->paths.count; i++)
        path_rules_add_at(rules, toolchains->paths.items[i], "", rule);
}

int path_rules_add_grant(struct path_rules *rules, const struct grant *grant, const char *root,
                         const char *home, const struct toolchains *toolchains, bool omits_caches,
                         struct error *err)
{
    if (grant->layer_count > MAX_LAYERS)
        return error_set(err, ERR_TOO_LARGE, "the grant has more than %d layers", MAX_LAYERS);
    CLEANUP(string_free) char *root_pattern = glob_escape(root);
    CLEANUP(string_free) char *home_pattern = glob_escape(home);

    for (size_t i = 0; i < grant->layer_count; i++) {
        const struct layer *layer = &grant->layers[i];
        uint64_t bit = UINT64_C(1) << i;
        rules->layers |= bit;
        for (const struct rule *rule = layer->rules; rule < layer->rules + layer->rule_count;
             rule++) {
            if ((rule->action != ACTION_READ && rule->action != ACTION_WRITE) ||
                rule_asks_unlisted(rule) || (omits_caches && path_rules_is_cache(rule)))
                continue;
            const char *text = rule->pattern;
            if (strcmp(text, TOOLCHAINS_FOUND) == 0)
                add_toolchains(rules, toolchains, path_rule_of(rule, bit));
            CLEANUP(string_free)
            char *pattern = text[0] == '/'                 ? xstrdup(text)
                            : text_starts_with(text, "~/") ? path_join(home_pattern, text + 2)
                                                           : path_join(root_pattern, text);
            struct path_rule anchored = path_rule_of(rule, bit);
            anchored.pattern = pattern;
            path_rules_add(rules, anchored);
        }
    }
    path_rules_add_at(rules, root, OBEYED_EXCEPTION, (struct path_rule){.role = ROLE_NOT_OBEYED});
    return 0;
}

void path_rules_done(struct path_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        free(rules->items[i].pattern);
    free(rules->items);
    json_decref(rules->known);
    *rules = (struct path_rules){0};
}

static struct span first_segment(const struct thread *thread)
{
    return (struct span){thread->rest, thread->segment_len};
}

static bool is_anything(struct span segment)
{
    return segment.len == 2 && segment.data[0] == '*' && segment.data[1] == '*';
}

static const char *after(struct span segment)
{
    return segment.data + segment.len + (segment.data[segment.len] == '/');
}

static const struct path_rule **slot_for_deny(struct cursor *cursor, const struct path_rule *rule)
{
    bool reads = rule->role == ROLE_DENY_READ;
    switch (rule->kind) {
    case DENY_PERSONAL:
        return reads ? &cursor->personal_read : &cursor->personal_write;
    case DENY_OBEYED:
        return &cursor->obeyed;
    case DENY_HOOKS:
        return &cursor->hooks;
    default:
        return reads ? &cursor->read_denial : &cursor->write_denial;
    }
}

static void complete(struct cursor *cursor, const struct path_rule *rule)
{
    switch (rule->role) {
    case ROLE_DENY_READ:
    case ROLE_DENY_WRITE:
        if (!rule->asks || !*slot_for_deny(cursor, rule))
            *slot_for_deny(cursor, rule) = rule;
        break;
    case ROLE_NOT_OBEYED:
        cursor->obeyed = NULL;
        break;
    case ROLE_RESERVED:
        cursor->reserved = rule;
        break;
    case ROLE_ALLOW_WRITE:
        cursor->writing |= rule->layer;
        cursor->reading |= rule->layer;
        break;
    case ROLE_ALLOW_READ:
        cursor->reading |= rule->layer;
        break;
    case ROLE_BASELINE:
        cursor->baseline = true;
        break;
    }
}

static void add_thread(struct cursor *cursor, const struct path_rule *rule, const char *rest,
                       bool floating)
{
    if (rest[0] == '\0') {
        complete(cursor, rule);
        return;
    }
    /* A rule's threads lie together, so that each position is kept once. */
    for (size_t i = cursor->thread_count; i-- > 0 && cursor->threads[i].rule == rule;) {
        if (cursor->threads[i].rest == rest) {
            cursor->threads[i].floating &= floating;
            return;
        }
    }
    struct span segment = {rest, (size_t)(strchrnul(rest, '/') - rest)};
    bool anything = is_anything(segment);
    if (!anything || after(segment)[0] != '\0') {
        if (cursor->thread_count == cursor->capacity) {
            cursor->capacity += cursor->capacity + FIRST_CAPACITY;
            cursor->threads =
                xreallocarray(cursor->threads, cursor->capacity, sizeof(struct thread));
        }
        cursor->threads[cursor->thread_count++] =
            (struct thread){rule, rest, segment.len, floating};
    }
    if (anything)
        add_thread(cursor, rule, after(segment), floating);
}

/* Most names are told from a pattern by their first or last byte. */
static bool matches(struct span segment, struct span name)
{
    char first = segment.data[0];
    char last = segment.data[segment.len - 1];
    return (first == name.data[0] || first == '*' || first == '?' || first == '\\') &&
           (last == name.data[name.len - 1] || last == '*' || last == '?') &&
           glob_segment_matches(segment, name);
}

static bool expects(const struct cursor *cursor, struct span name)
{
    for (size_t i = 0; i < cursor->thread_count; i++) {
        struct span segment = first_segment(&cursor->threads[i]);
        if (!is_anything(segment) && matches(segment, name))
            return true;
    }
    return false;
}

bool cursor_expects(const struct cursor *cursor, const char *name)
{
    return expects(cursor, span_of(name));
}

static bool is_unmoved_by(const struct cursor *cursor, struct span name)
{
    return cursor->floats && !expects(cursor, name);
}

void cursor_step(const struct cursor *parent, const char *name, struct cursor *out)
{
    struct span entry = span_of(name);
    if (is_unmoved_by(parent, entry)) {
        cursor_copy(parent, out);
        return;
    }
    struct cursor earlier = *out;
    *out = *parent;
    out->threads = earlier.threads;
    out->capacity = earlier.capacity;
    out->thread_count = 0;

    for (size_t i = 0; i < parent->thread_count; i++) {
        const struct thread *thread = &parent->threads[i];
        struct span segment = first_segment(thread);
        if (is_anything(segment))
            add_thread(out, thread->rule, thread->rest, true);
        else if (matches(segment, entry))
            add_thread(out, thread->rule, after(segment), false);
    }
    out->floats = true;
    for (size_t i = 0; i < out->thread_count; i++)
        out->floats &= out->threads[i].floating;
}

void cursor_descend(struct cursor *cursor, const char *relative_path)
{
    struct span rest = span_of(relative_path);
    for (struct span segment; span_next(&rest, '/', &segment);) {
        CLEANUP(string_free) char *name = span_dup(segment);
        if (segment.len == 0 || is_unmoved_by(cursor, segment))
            continue;
        CLEANUP(cursor_done) struct cursor parent = *cursor;
        *cursor = (struct cursor){0};
        cursor_step(&parent, name, cursor);
    }
}

void cursor_start(const struct path_rules *rules, const char *path, struct cursor *out)
{
    *out = (struct cursor){.rules = rules};
    for (size_t i = 0; i < rules->count; i++)
        add_thread(out, &rules->items[i], rules->items[i].pattern + 1, false);
    cursor_descend(out, path + 1);
    out->reserved = NULL;
}

void cursor_copy(const struct cursor *cursor, struct cursor *out)
{
    struct cursor earlier = *out;
    if (earlier.capacity <= cursor->thread_count) {
        earlier.capacity = cursor->thread_count + 1;
        earlier.threads = xreallocarray(earlier.threads, earlier.capacity, sizeof(struct thread));
    }
    *out = *cursor;
    out->threads = earlier.threads;
    out->capacity = earlier.capacity;
    if (cursor->thread_count > 0)
        memcpy(out->threads, cursor->threads, cursor->thread_count * sizeof(struct thread));
}

void cursor_spare(struct cursor *cursor)
{
    size_t kept = 0;
    for (size_t i = 0; i < cursor->thread_count; i++) {
        const struct path_rule *rule = cursor->threads[i].rule;
        if (rule->kind != DENY_PERSONAL && rule->kind != DENY_OBEYED &&
            rule->role != ROLE_NOT_OBEYED)
            cursor->threads[kept++] = cursor->threads[i];
    }
    cursor->thread_count = kept;
    cursor->personal_read = cursor->personal_write = cursor->obeyed = NULL;
}

/* Either may be NULL. */
static const struct path_rule *stricter(const struct path_rule *one, const struct path_rule *other)
{
    return !one || (other && one->asks && !other->asks) ? other : one;
}

void cursor_settle(struct cursor *cursor, const struct path_facts *facts, const char *path)
{
    if ((cursor->read_denial && !cursor->read_denial->asks) || cursor->reserved)
        return;
    if ((cursor->personal_read || cursor->personal_write || cursor->obeyed) &&
        facts->in_dependency(facts->context, path))
        cursor_spare(cursor);
    if (!(cursor->personal_read || cursor->personal_write) ||
        !facts->is_personal(facts->context, path))
        return;
    cursor->read_denial = stricter(cursor->read_denial, cursor->personal_read);
    cursor->write_denial = stricter(cursor->write_denial, cursor->personal_write);
}

bool cursor_nears_deny(const struct cursor *cursor)
{
    for (size_t i = 0; i < cursor->thread_count; i++)
        if (thread_denies(&cursor->threads[i]) && !cursor->threads[i].floating)
            return true;
    return false;
}

enum access cursor_access(const struct cursor *cursor)
{
    if (cursor->read_denial || cursor->reserved)
        return ACCESS_NONE;
    if (cursor->writing == cursor->rules->layers && !cursor->write_denial)
        return ACCESS_WRITE;
    return cursor->reading == cursor->rules->layers || cursor->baseline ? ACCESS_READ : ACCESS_NONE;
}

/* The most access that any path below could have. */
static enum access best_below(const struct cursor *cursor)
{
    struct cursor hope = *cursor;
    for (size_t i = 0; i < cursor->thread_count; i++)
        if (cursor->threads[i].rule->layer || cursor->threads[i].rule->role == ROLE_BASELINE)
            complete(&hope, cursor->threads[i].rule);
    return cursor_access(&hope);
}

bool cursor_may_rise(const struct cursor *cursor)
{
    return best_below(cursor) > cursor_access(cursor);
}

bool thread_denies(const struct thread *thread)
{
    return thread->rule->role == ROLE_DENY_READ || thread->rule->role == ROLE_DENY_WRITE;
}

/* Whether the thread could change the access, which is `now` here and at most `best` below. */
static bool matters(const struct cursor *cursor, const struct thread *thread, enum access now,
                    enum access best)
{
    const struct path_rule *rule = thread->rule;
    bool unread = now == ACCESS_NONE && best > now;
    switch (rule->role) {
    case ROLE_ALLOW_READ:
        return unread && !(cursor->reading & rule->layer);
    case ROLE_ALLOW_WRITE:
        return (unread && !(cursor->reading & rule->layer)) ||
               (best == ACCESS_WRITE && !(cursor->writing & rule->layer));
    case ROLE_BASELINE:
        return unread;
    case ROLE_RESERVED:
        return now > ACCESS_NONE;
    case ROLE_NOT_OBEYED:
        return cursor->obeyed != NULL;
    default:
        /* A deny is followed where nothing is visible too: its path may be a link to what is. */
        return now >= (rule->role == ROLE_DENY_READ || rule->asks ? ACCESS_READ : ACCESS_WRITE) ||
               (!thread->floating && glob_is_literal(first_segment(thread)));
    }
}

bool cursor_names(const struct cursor *cursor, struct strings *names)
{
    if (cursor->read_denial || cursor->reserved)
        return true;
    enum access now = cursor_access(cursor);
    enum access best = best_below(cursor);
    if ((cursor->personal_read || cursor->personal_write) && best > ACCESS_NONE)
        return false;
    struct span last = {"", 0};
    for (size_t i = 0; i < cursor->thread_count; i++) {
        /* On the way to the home or the worktree, nearly all rules name the same directory. */
        struct span segment = first_segment(&cursor->threads[i]);
        if ((last.len > 0 && segment.len == last.len &&
             memcmp(segment.data, last.data, last.len) == 0) ||
            !matters(cursor, &cursor->threads[i], now, best))
            continue;
        if (!glob_is_literal(segment))
            return false;
        last = segment;
        strings_adopt(names, glob_unescape(segment));
    }
    strings_sort_unique(names);
    return true;
}

void cursor_done(struct cursor *cursor)
{
    free(cursor->threads);
    *cursor = (struct cursor){0};
}
