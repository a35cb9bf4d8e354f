#include "policy/rules/condition.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"

#define SPACE " \t"

/* How the left side stands to the right. A relation accepts some of these. */
enum { BELOW = 1, SAME = 2, ABOVE = 4 };

enum domain { ANY_VALUES, NUMBERS, VALUE_AND_LIST };

struct relation {
    const char *name;
    enum domain domain;
    unsigned accepts;
};

static const struct relation relations[] = {
    {"==", ANY_VALUES, SAME},      {"!=", ANY_VALUES, BELOW | ABOVE},
    {"<=", NUMBERS, BELOW | SAME}, {">=", NUMBERS, ABOVE | SAME},
    {"<", NUMBERS, BELOW},         {">", NUMBERS, ABOVE},
    {"in ", VALUE_AND_LIST, SAME}, {"not in ", VALUE_AND_LIST, BELOW | ABOVE},
};

struct condition_operand {
    json_t *literal;     /* or NULL for an attribute */
    struct strings path; /* "resource", "properties", "owner" */
};

struct term {
    struct span text;
    struct condition_operand left;
    const struct relation *relation;
    struct condition_operand right;
};

struct condition {
    char *text;
    struct term *all;
    size_t count;
};

/* Reading. `at` is a cursor. */

static bool skip(const char **at, const char *text)
{
    *at += strspn(*at, SPACE);
    bool found = text_starts_with(*at, text);
    *at += found ? strlen(text) : 0;
    return found;
}

static int expected(const char *what, const char *at, struct error *err)
{
    if (!*at)
        return error_set(err, ERR_USAGE, "expected %s at the end", what);
    return error_set(err, ERR_USAGE, "expected %s at \"%.40s\"", what, at);
}

static struct span word_at(const char *at)
{
    return (struct span){at, strspn(at, NAME_ALNUM "._-+")};
}

/* Text in either kind of quotes and with no escapes, a number, true or false. Otherwise NULL. */
static json_t *read_scalar(const char **at)
{
    *at += strspn(*at, SPACE);
    const char *end = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
    if (end) {
        CLEANUP(string_free) char *text = xstrndup(*at + 1, (size_t)(end - *at - 1));
        *at = end + 1;
        return json_bytes(text);
    }
    struct span word = word_at(*at);
    struct error ignored;
    CLEANUP(json_free) json_t *list = NULL;
    CLEANUP(string_free) char *text = xasprintf("[%.*s]", (int)word.len, word.data);
    if (json_parse(span_of(text), &list, &ignored) < 0)
        return NULL;
    json_t *value = json_array_get(list, 0);
    if (!json_is_number(value) && !json_is_boolean(value))
        return NULL;
    *at += word.len;
    return json_incref(value);
}

static int read_list(const char **at, json_t *list, struct error *err)
{
    do {
        json_t *item = read_scalar(at);
        if (!item)
            return expected("'text', a number, true or false", *at, err);
        json_array_append_new(list, item);
    } while (skip(at, ","));
    return skip(at, "]") ? 0 : expected("a comma or ]", *at, err);
}

static bool is_attribute(const char *name)
{
    static const char *const whole[] = {"subject.id", "subject.type", "resource.id",
                                        "resource.type", "action.name"};
    static const char *const heads[] = {"subject.properties.", "resource.properties.",
                                        "action.properties.", "context."};
    bool found = false;
    for (size_t i = 0; i < COUNT(whole); i++)
        found |= strcmp(name, whole[i]) == 0;
    for (size_t i = 0; i < COUNT(heads); i++)
        found |= text_starts_with(name, heads[i]);
    return found && !text_ends_with(name, ".") && !strstr(name, "..");
}

static int read_operand(const char **at, struct condition_operand *out, struct error *err)
{
    if (skip(at, "["))
        return read_list(at, out->literal = json_array(), err);
    out->literal = read_scalar(at);
    if (out->literal)
        return 0;
    struct span rest = word_at(*at);
    CLEANUP(string_free) char *name = span_dup(rest);
    if (!is_attribute(name))
        return expected("'text' in quotes, a number, true, false or an attribute (such as "
                        "subject.id, resource.properties.NAME or context.NAME)",
                        *at, err);
    *at += rest.len;
    for (struct span key; span_next(&rest, '.', &key);)
        strings_add_span(&out->path, key);
    return 0;
}

static bool fits(const json_t *value, enum domain domain, bool right)
{
    if (domain == VALUE_AND_LIST && right)
        return json_is_array(value);
    return json_is_number(value) ||
           (domain != NUMBERS && (json_is_string(value) || json_is_boolean(value)));
}

static int read_comparison(const char **at, struct term *out, struct error *err)
{
    const char *start = *at + strspn(*at, SPACE);
    if (read_operand(at, &out->left, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(relations) && !out->relation; i++)
        out->relation = skip(at, relations[i].name) ? &relations[i] : NULL;
    if (!out->relation)
        return expected("==, !=, <, <=, >, >=, in or not in", *at, err);
    if (read_operand(at, &out->right, err) < 0)
        return -1;
    out->text = (struct span){start, (size_t)(*at - start)};

    const json_t *left = out->left.literal;
    const json_t *right = out->right.literal;
    if (left && right)
        return expected("an attribute on one side", start, err);
    if ((left && !fits(left, out->relation->domain, false)) ||
        (right && !fits(right, out->relation->domain, true)))
        return expected("a number beside < or >, and a list after \"in\" alone,", start, err);
    return 0;
}

int conditions_add(struct conditions *owner, const char *text, const struct condition **out,
                   struct error *err)
{
    if (strlen(text) > CONDITION_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "\"when\" exceeds %d bytes", CONDITION_MAX_BYTES);
    struct condition *condition = xcalloc(1, sizeof(*condition));
    *APPEND(owner->items, owner->count) = condition;
    const char *at = condition->text = xstrdup(text);
    do {
        if (read_comparison(&at, APPEND(condition->all, condition->count), err) < 0)
            return error_wrap(err, "\"when\"");
    } while (skip(&at, "and "));
    if (*at)
        return error_set(err, ERR_USAGE,
                         "\"when\": expected \"and\" at \"%.40s\"; for \"or\", write two rules",
                         at);
    *out = condition;
    return 0;
}

static void operand_done(struct condition_operand *operand)
{
    json_free(&operand->literal);
    strings_done(&operand->path);
}

void conditions_done(struct conditions *owner)
{
    for (size_t i = 0; i < owner->count; i++) {
        struct condition *condition = owner->items[i];
        for (size_t j = 0; j < condition->count; j++) {
            operand_done(&condition->all[j].left);
            operand_done(&condition->all[j].right);
        }
        free(condition->all);
        free(condition->text);
        free(condition);
    }
    free(owner->items);
    *owner = (struct conditions){0};
}

const char *condition_text(const struct condition *condition)
{
    return condition->text;
}

/* Testing */

static const json_t *value_of(const struct condition_operand *operand, const json_t *attributes)
{
    for (size_t i = 0; i < operand->path.count; i++)
        attributes = json_object_get(attributes, operand->path.items[i]);
    return operand->literal ? operand->literal : attributes;
}

/* BELOW, SAME or ABOVE; or 0 for two types, lest "7" pass as different from 7. */
static unsigned order_of(const json_t *left, const json_t *right)
{
    if (json_is_integer(left) && json_is_integer(right)) {
        json_int_t first = json_integer_value(left);
        json_int_t second = json_integer_value(right);
        return first < second ? BELOW : first > second ? ABOVE : SAME;
    }
    if (json_is_number(left) && json_is_number(right)) {
        double first = json_number_value(left);
        double second = json_number_value(right);
        return first < second ? BELOW : first > second ? ABOVE : SAME;
    }
    if ((json_is_string(left) && json_is_string(right)) ||
        (json_is_boolean(left) && json_is_boolean(right)))
        return json_equal(left, right) ? SAME : ABOVE;
    return 0;
}

static unsigned order_in_list(const json_t *value, const json_t *list)
{
    bool comparable = true;
    for (size_t i = 0; i < json_array_size(list); i++) {
        unsigned order = order_of(value, json_array_get(list, i));
        if (order == SAME)
            return SAME;
        comparable &= order != 0;
    }
    return comparable ? ABOVE : 0;
}

static enum truth compare(const struct term *comparison, const json_t *attributes)
{
    const json_t *left = value_of(&comparison->left, attributes);
    const json_t *right = value_of(&comparison->right, attributes);
    enum domain domain = comparison->relation->domain;
    if (!fits(left, domain, false) || !fits(right, domain, true))
        return TRUTH_UNKNOWN;
    unsigned order = domain == VALUE_AND_LIST ? order_in_list(left, right) : order_of(left, right);
    if (order == 0)
        return TRUTH_UNKNOWN;
    return order & comparison->relation->accepts ? TRUTH_TRUE : TRUTH_FALSE;
}

enum truth condition_test(const struct condition *condition, const json_t *attributes)
{
    enum truth least = TRUTH_TRUE;
    for (size_t i = 0; i < condition->count && least != TRUTH_FALSE; i++) {
        enum truth truth = compare(&condition->all[i], attributes);
        least = truth < least ? truth : least;
    }
    return least;
}

struct span condition_find(const struct condition *condition, const json_t *attributes,
                           enum truth result)
{
    for (size_t i = 0; i < condition->count; i++)
        if (compare(&condition->all[i], attributes) == result)
            return condition->all[i].text;
    return span_of("");
}
