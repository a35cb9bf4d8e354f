#include "policy/decide/path_cursor.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/rules/verdict.h"

#define FIRST_CAPACITY 32

/* With more next segments than this, a range of a table is searched for each name. */
#define MAX_GROUPS 32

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

static bool is_in_table(const struct thread *thread)
{
    return thread->end > 0;
}

static struct rule_range range_of(const struct thread *thread)
{
    return (struct rule_range){thread->rule->below.table, thread->first, thread->end,
                               thread->offset};
}

static struct thread thread_of(const struct path_rule *rule, const char *rest)
{
    return (struct thread){rule, rest, .segment_len = (uint32_t)(strchrnul(rest, '/') - rest)};
}

static struct thread thread_of_group(const struct path_rule *rule, struct rule_range group)
{
    struct thread thread = thread_of(rule, rule_range_rest(group, group.first));
    thread.first = group.first;
    thread.end = group.end;
    thread.offset = (uint16_t)group.offset;
    return thread;
}

void thread_list_rests(const struct thread *thread, struct strings *out)
{
    bool is_inside = is_in_table(thread);
    struct rule_range range = is_inside ? range_of(thread) : thread->rule->below;
    if (!range.table)
        strings_add(out, thread->rest);
    for (uint32_t place = range.first; place < range.end; place++) {
        const char *rest = rule_range_rest(range, place);
        strings_adopt(out, is_inside ? xstrdup(rest) : path_join(thread->rest, rest));
    }
}

/* For a thread in a table: its patterns that have a further segment, at that. */
static struct rule_range range_past(const struct thread *thread)
{
    struct rule_range range = range_of(thread);
    range.offset += thread->segment_len;
    return rule_range_after(range, span_of("/"));
}

static void pass(struct cursor *cursor, const struct thread *thread, bool floating);

static void enter(struct cursor *cursor, struct thread thread, bool floating)
{
    /* A rule's threads lie together, so that each position is kept once. */
    for (size_t i = cursor->thread_count; i-- > 0 && cursor->threads[i].rule == thread.rule;) {
        struct thread *held = &cursor->threads[i];
        if (held->rest == thread.rest && held->first == thread.first &&
            held->offset == thread.offset) {
            held->floating &= floating;
            return;
        }
    }
    struct span segment = first_segment(&thread);
    bool anything = is_anything(segment);
    if (!anything || (is_in_table(&thread) ? !rule_range_is_empty(range_past(&thread))
                                           : after(segment)[0] != '\0')) {
        if (cursor->thread_count == cursor->capacity) {
            cursor->capacity += cursor->capacity + FIRST_CAPACITY;
            cursor->threads =
                xreallocarray(cursor->threads, cursor->capacity, sizeof(struct thread));
        }
        thread.floating = floating;
        cursor->threads[cursor->thread_count++] = thread;
    }
    if (anything)
        pass(cursor, &thread, floating);
}

static void add_range(struct cursor *cursor, const struct path_rule *rule, struct rule_range range,
                      bool floating)
{
    struct rule_range groups[MAX_GROUPS];
    struct rule_range rest = range;
    size_t count = 0;
    while (count < MAX_GROUPS && rule_range_next(&rest, &groups[count]))
        count++;
    if (!rule_range_is_empty(rest)) {
        struct thread wide = thread_of_group(rule, range);
        wide.rest = "*";
        wide.segment_len = 1;
        wide.is_wide = true;
        enter(cursor, wide, floating);
        /* Only a "**" counts before a name is known. */
        rest = rule_range_after(range, span_of("**"));
        rest.offset = range.offset;
        count = rule_range_next(&rest, groups) &&
                strcspn(rule_range_rest(*groups, groups->first), "/") == strlen("**");
    }
    for (size_t i = 0; i < count; i++)
        enter(cursor, thread_of_group(rule, groups[i]), floating);
}

static void add_thread(struct cursor *cursor, const struct path_rule *rule, const char *rest,
                       bool floating)
{
    if (rest[0] != '\0')
        enter(cursor, thread_of(rule, rest), floating);
    else if (rule->below.table)
        add_range(cursor, rule, rule->below, floating);
    else
        complete(cursor, rule);
}

/* Its first segment has matched. */
static void pass(struct cursor *cursor, const struct thread *thread, bool floating)
{
    if (!is_in_table(thread)) {
        add_thread(cursor, thread->rule, after(first_segment(thread)), floating);
        return;
    }
    /* In a table, the shortest pattern comes first. */
    if (thread->rest[thread->segment_len] == '\0')
        complete(cursor, thread->rule);
    add_range(cursor, thread->rule, range_past(thread), floating);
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

struct cursor_step {
    struct cursor *cursor;
    const struct path_rule *rule;
    struct span name;
};

static void pass_if_matching(void *context, struct rule_range group)
{
    const struct cursor_step *step = context;
    struct thread thread = thread_of_group(step->rule, group);
    struct span segment = first_segment(&thread);
    if (segment.len > 0 && !is_anything(segment) && matches(segment, step->name))
        pass(step->cursor, &thread, false);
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
            enter(out, *thread, true);
        else if (thread->is_wide)
            rule_range_each_group(range_of(thread), entry, pass_if_matching,
                                  &(struct cursor_step){out, thread->rule, entry});
        else if (matches(segment, entry))
            pass(out, thread, false);
    }
    out->floats = true;
    for (size_t i = 0; i < out->thread_count; i++)
        out->floats &= out->threads[i].floating && !is_in_table(&out->threads[i]);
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
               (!thread->floating && (thread->is_wide || glob_is_literal(first_segment(thread))));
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
