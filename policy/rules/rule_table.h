/*
 * A large policy's rules for paths and hosts, sorted by pattern in one block of bytes. An executor
 * keeps the block in a file and searches it in place, so a run parses and sorts no rule.
 */
#pragma once

#include "policy/rules/request.h"
#include "policy/rules/rule.h"

/* Fewer rules than this for one "actor" cost less to send than to keep. */
#define RULE_TABLE_MIN_RULES 256
#define RULE_TABLE_KEY_DIGITS 32

struct rule_table {
    char key[RULE_TABLE_KEY_DIGITS + 1]; /* a digest of its rules */
    size_t layer;                        /* its place in the grant */
    struct span bytes;
    void (*release)(struct span bytes);
    bool is_new; /* it was built, and not found */
};

/* Whether the rule means no more than its effect on its pattern, and so can be in a table. */
bool rule_table_takes(const struct rule *rule);

/* The key of the rules at the places `picked`, or for NULL of the first `count`. */
void rule_table_name(const struct rule *rules, const size_t *picked, size_t count,
                     char key[RULE_TABLE_KEY_DIGITS + 1]);

/* Sets all but the layer. It borrows nothing. */
void rule_table_build(const struct rule *rules, size_t count, struct rule_table *out);

/* Whether bytes that were kept start as the table with this key does, and have its length. */
bool rule_table_has_key(struct span bytes, const char *key);

/* Whether they are also undamaged, which reads them all. Only such bytes may be searched. */
bool rule_table_is_whole(struct span bytes, const char *key);

/* The rule lasts only for the call, and its strings as long as the table. */
typedef void rule_visitor(void *context, const struct rule *rule);

/* Visits every rule that bears on the request, and some that do not. For NULL it visits all. */
void rule_table_each(const struct rule_table *table, const struct request *request,
                     rule_visitor *visit, void *context);

/* Neighbours in a table, whose patterns agree in the first `offset` bytes. */
struct rule_range {
    const struct rule_table *table;
    uint32_t first;
    uint32_t end;
    uint32_t offset;
};

static inline bool rule_range_is_empty(struct rule_range range)
{
    return range.first == range.end;
}

/* The path rules of one kind, past the "/" or "~/" that their patterns start with. */
struct rule_range rule_range_of(const struct rule_table *table, enum action action,
                                enum effect effect, enum path_space space);

/* What is left of the pattern at `place`, which lies from `first` up to `end`. */
const char *rule_range_rest(struct rule_range range, uint32_t place);

/* Those whose patterns go on with `text`, and past it. */
struct rule_range rule_range_after(struct rule_range range, struct span text);

/* Cuts off the first patterns, as far as they have the same next segment. False if none is left. */
bool rule_range_next(struct rule_range *range, struct rule_range *group);

/* Visits each such group whose next segment matches the file name, and some others. */
typedef void rule_range_visitor(void *context, struct rule_range group);
void rule_range_each_group(struct rule_range range, struct span name, rule_range_visitor *visit,
                           void *context);
