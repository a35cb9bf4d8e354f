#include "policy/rules/rule_table.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "policy/pattern/match.h"
#include "policy/rules/verdict.h"

#define FORMAT "rules 2"
#define WILDCARDS "*?\\"

/* A table is this, its entries, and their strings. The last byte is a NUL. */
struct rule_table_header {
    unsigned char checksum[crypto_onetimeauth_BYTES]; /* of all that follows it */
    char format[sizeof(FORMAT)];
    char key[RULE_TABLE_KEY_DIGITS];
    uint32_t count;
    uint32_t len;
};

/* Each string is an offset in the table, or 0 for none. */
struct rule_table_entry {
    uint32_t section;
    uint32_t pattern;
    uint32_t number;
    uint32_t set;
    uint32_t actors;
    uint32_t reason;
};

static const enum action actions[] = {ACTION_READ, ACTION_WRITE, ACTION_COMMIT, ACTION_NET};

static uint32_t section_of(enum action action, enum effect effect, enum path_space space)
{
    return action << 16 | effect << 8 | space;
}

bool rule_table_takes(const struct rule *rule)
{
    bool has_action = false;
    for (size_t i = 0; i < COUNT(actions); i++)
        has_action |= rule->action == actions[i];
    return has_action && !rule->when && !rule->repos && !rule->personal && !rule->of_project &&
           !rule_is_obeyed(rule) && !rule_asks_unlisted(rule) &&
           !(rule->set && strcmp(rule->set, SET_CACHES) == 0) &&
           strcmp(rule->pattern, TOOLCHAINS_FOUND) != 0;
}

void rule_table_name(const struct rule *rules, const size_t *picked, size_t count,
                     char key[RULE_TABLE_KEY_DIGITS + 1])
{
    unsigned char digest[RULE_TABLE_KEY_DIGITS / 2];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof(digest));
    CLEANUP(buf_done) struct buf line = {0};
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = &rules[picked ? picked[i] : i];
        const char *texts[] = {effect_name(rule->effect),
                               action_name(rule->action, NULL),
                               rule->pattern,
                               rule->set,
                               rule->actors,
                               rule->reason};
        buf_truncate(&line, 0);
        buf_printf(&line, "%zu", rule->number);
        for (size_t j = 0; j < COUNT(texts); j++)
            buf_add(&line, texts[j] ? texts[j] : "", texts[j] ? strlen(texts[j]) + 1 : 1);
        crypto_generichash_update(&hash, (const unsigned char *)line.data, line.len);
    }
    crypto_generichash_final(&hash, digest, sizeof(digest));
    sodium_bin2hex(key, RULE_TABLE_KEY_DIGITS + 1, digest, sizeof(digest));
}

/* With "/" next to the end, the patterns that share a segment are neighbours. */
static uint32_t rank_of(char byte)
{
    return byte == '\0' ? 0 : byte == '/' ? 1 : 2U + (unsigned char)byte;
}

static int by_pattern(const void *left, const void *right, void *bytes)
{
    const struct rule_table_entry *one = left;
    const struct rule_table_entry *other = right;
    if (one->section != other->section)
        return one->section < other->section ? -1 : 1;
    const char *ours = (const char *)bytes + one->pattern;
    const char *theirs = (const char *)bytes + other->pattern;
    for (; *ours && *ours == *theirs; ours++)
        theirs++;
    return (int)rank_of(*ours) - (int)rank_of(*theirs);
}

/* `earlier` is where the same string of the rule before lies. */
static uint32_t add_text(struct buf *bytes, const char *text, uint32_t earlier)
{
    if (!text || (earlier && strcmp(bytes->data + earlier, text) == 0))
        return text ? earlier : 0;
    uint32_t offset = (uint32_t)bytes->len;
    buf_add(bytes, text, strlen(text) + 1);
    return offset;
}

/* It finds damage, and no command can write the file. Poly1305 is the library's quickest sum. */
static void sum(struct span bytes, unsigned char out[crypto_onetimeauth_BYTES])
{
    static const unsigned char key[crypto_onetimeauth_KEYBYTES] =
        "a table of rules, as it was kept";
    crypto_onetimeauth(out, (const unsigned char *)bytes.data + crypto_onetimeauth_BYTES,
                       bytes.len - crypto_onetimeauth_BYTES, key);
}

static void release_built(struct span bytes)
{
    free((char *)bytes.data);
}

void rule_table_build(const struct rule *rules, size_t count, struct rule_table *out)
{
    struct buf bytes = {0};
    struct rule_table_entry entry = {0};
    buf_extend(&bytes, sizeof(struct rule_table_header) + count * sizeof(entry));
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = &rules[i];
        entry.section = section_of(rule->action, rule->effect, match_space(rule->pattern));
        entry.number = (uint32_t)rule->number;
        entry.pattern = add_text(&bytes, rule->pattern, 0);
        entry.set = add_text(&bytes, rule->set, entry.set);
        entry.actors = add_text(&bytes, rule->actors, entry.actors);
        entry.reason = add_text(&bytes, rule->reason, entry.reason);
        memcpy(bytes.data + sizeof(struct rule_table_header) + i * sizeof(entry), &entry,
               sizeof(entry));
    }
    buf_add_char(&bytes, '\0');
    qsort_r(bytes.data + sizeof(struct rule_table_header), count, sizeof(entry), by_pattern,
            bytes.data);

    rule_table_name(rules, NULL, count, out->key);
    struct rule_table_header head = {
        .format = FORMAT, .count = (uint32_t)count, .len = (uint32_t)bytes.len};
    memcpy(head.key, out->key, sizeof(head.key));
    memcpy(bytes.data, &head, sizeof(head));
    sum(buf_span(&bytes), (unsigned char *)bytes.data);
    out->bytes = buf_span(&bytes);
    out->release = release_built;
    out->is_new = true;
}

static const struct rule_table_header *head_of(struct span bytes)
{
    return (const void *)bytes.data;
}

bool rule_table_has_key(struct span bytes, const char *key)
{
    const struct rule_table_header *head = head_of(bytes);
    return bytes.len > sizeof(*head) && memcmp(head->format, FORMAT, sizeof(FORMAT)) == 0 &&
           memcmp(head->key, key, sizeof(head->key)) == 0 && head->len == bytes.len &&
           bytes.data[bytes.len - 1] == '\0' &&
           head->count <= (bytes.len - sizeof(*head)) / sizeof(struct rule_table_entry);
}

bool rule_table_is_whole(struct span bytes, const char *key)
{
    unsigned char checksum[crypto_onetimeauth_BYTES];
    if (!rule_table_has_key(bytes, key))
        return false;
    sum(bytes, checksum);
    return memcmp(checksum, head_of(bytes)->checksum, sizeof(checksum)) == 0;
}

static const struct rule_table_entry *entry_at(const struct rule_table *table, uint32_t place)
{
    return (const struct rule_table_entry *)(const void *)(head_of(table->bytes) + 1) + place;
}

static const char *text_at(const struct rule_table *table, size_t offset)
{
    return table->bytes.data + MIN(offset, table->bytes.len - 1);
}

const char *rule_range_rest(struct rule_range range, uint32_t place)
{
    return text_at(range.table, (size_t)entry_at(range.table, place)->pattern + range.offset);
}

static uint32_t section_at(struct rule_range range, uint32_t place)
{
    return entry_at(range.table, place)->section;
}

static uint32_t rank_at(struct rule_range range, uint32_t place)
{
    return rank_of(*rule_range_rest(range, place));
}

typedef uint32_t sort_key(struct rule_range range, uint32_t place);

/* The first place whose key is at least `least`. */
static uint32_t seek(struct rule_range range, sort_key *key, uint32_t least)
{
    while (range.first < range.end) {
        uint32_t middle = range.first + (range.end - range.first) / 2;
        if (key(range, middle) < least)
            range.first = middle + 1;
        else
            range.end = middle;
    }
    return range.first;
}

static struct rule_range having(struct rule_range range, sort_key *key, uint32_t value)
{
    range.first = seek(range, key, value);
    bool has_any = !rule_range_is_empty(range) && key(range, range.first) == value;
    range.end = has_any ? seek(range, key, value + 1) : range.first;
    return range;
}

static struct rule_range whole(const struct rule_table *table)
{
    return (struct rule_range){table, .end = head_of(table->bytes)->count};
}

struct rule_range rule_range_of(const struct rule_table *table, enum action action,
                                enum effect effect, enum path_space space)
{
    struct rule_range range = having(whole(table), section_at, section_of(action, effect, space));
    range.offset = space == PATH_HOME ? strlen("~/") : space == PATH_ABSOLUTE ? strlen("/") : 0;
    return range;
}

struct rule_range rule_range_after(struct rule_range range, struct span text)
{
    for (size_t i = 0; i < text.len && !rule_range_is_empty(range); i++, range.offset++)
        range = having(range, rank_at, rank_of(text.data[i]));
    return range;
}

bool rule_range_next(struct rule_range *range, struct rule_range *group)
{
    if (rule_range_is_empty(*range))
        return false;
    const char *rest = rule_range_rest(*range, range->first);
    struct rule_range past = rule_range_after(*range, (struct span){rest, strcspn(rest, "/")});
    *group = *range;
    group->end = range->first = MAX(seek(past, rank_at, rank_of('/') + 1), range->first + 1);
    return true;
}

/* Visits the patterns that, after some start of `text`, end or go on with one of `marks`. */
static void each_near(struct rule_range range, struct span text, const char *marks,
                      rule_range_visitor *visit, void *context)
{
    uint32_t offset = range.offset;
    for (size_t i = 0; i <= text.len && !rule_range_is_empty(range); i++) {
        for (size_t j = 0, count = strlen(marks) + 1; j < count; j++) {
            struct rule_range near = having(range, rank_at, rank_of(marks[j]));
            near.offset = offset;
            if (!rule_range_is_empty(near))
                visit(context, near);
        }
        range = rule_range_after(range, (struct span){text.data + i, i < text.len});
    }
}

struct grouping {
    rule_range_visitor *visit;
    void *context;
};

static void visit_groups(void *context, struct rule_range range)
{
    const struct grouping *grouping = context;
    for (struct rule_range group; rule_range_next(&range, &group);)
        grouping->visit(grouping->context, group);
}

void rule_range_each_group(struct rule_range range, struct span name, rule_range_visitor *visit,
                           void *context)
{
    each_near(range, name, WILDCARDS "/", visit_groups, &(struct grouping){visit, context});
}

struct rule_table_search {
    rule_visitor *visit;
    void *context;
};

static void visit_rules(void *context, struct rule_range range)
{
    const struct rule_table_search *search = context;
    const struct rule_table *table = range.table;
    for (uint32_t place = range.first; place < range.end; place++) {
        const struct rule_table_entry *entry = entry_at(table, place);
        search->visit(
            search->context,
            &(struct rule){.effect = (enum effect)(entry->section >> 8 & 0xff),
                           .action = (enum action)(entry->section >> 16),
                           .pattern = text_at(table, entry->pattern),
                           .number = entry->number,
                           .set = entry->set ? text_at(table, entry->set) : NULL,
                           .actors = entry->actors ? text_at(table, entry->actors) : NULL,
                           .reason = entry->reason ? text_at(table, entry->reason) : NULL});
    }
}

/* Patterns that start with `any` are looked up by what follows, at each piece of the text. */
static void search_range(struct rule_range range, const char *text, const char *any,
                         const char *marks, struct rule_table_search *search)
{
    struct rule_range floating = rule_range_after(range, span_of(any));
    struct rule_range before = range;
    before.end = floating.first;
    range.first = floating.end;
    each_near(before, span_of(text), marks, visit_rules, search);
    each_near(range, span_of(text), marks, visit_rules, search);
    struct span rest = span_of(text);
    for (struct span piece; span_next(&rest, any[strlen(any) - 1], &piece);)
        each_near(floating, span_of(piece.data), marks, visit_rules, search);
}

static void search_paths(const struct rule_table *table, enum action action, enum effect effect,
                         const struct request *request, struct rule_table_search *search)
{
    for (enum path_space space = 0; space < PATH_SPACES; space++) {
        if (!request->paths[space])
            continue;
        /* A pattern matches a directory also with a final slash and "**". */
        CLEANUP(string_free)
        char *path = xconcat(match_unanchored(request->paths[space], space), "/");
        search_range(rule_range_of(table, action, effect, space), path, "**/", WILDCARDS, search);
        if (space != PATH_ABSOLUTE)
            search_range(rule_range_of(table, action, effect, PATH_ABSOLUTE), path, "**/",
                         WILDCARDS, search);
    }
}

void rule_table_each(const struct rule_table *table, const struct request *request,
                     rule_visitor *visit, void *context)
{
    struct rule_table_search search = {visit, context};
    if (!request) {
        visit_rules(&search, whole(table));
        return;
    }
    for (const enum action *action = actions; action < actions + COUNT(actions); action++) {
        if (!tally_concerns(*action, "", request))
            continue;
        for (enum effect effect = EFFECT_DENY; effect <= EFFECT_ALLOW; effect++) {
            if (*action == ACTION_NET)
                search_range(rule_range_of(table, ACTION_NET, effect, PATH_RELATIVE),
                             request->resource, "*.", WILDCARDS ":", &search);
            else
                search_paths(table, *action, effect, request, &search);
        }
    }
}
