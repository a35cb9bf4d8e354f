#include "policy/rules/rights.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "base/text.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"

#define DETAILS_TYPE "writ"

static bool same_kind(const struct right *left, const struct right *right)
{
    return left->action == right->action && left->effect == right->effect &&
           action_equals(left->action, left->application, right->action, right->application);
}

static bool holds(const struct rights *rights, const struct right *right)
{
    for (size_t i = 0; i < rights->count; i++)
        if (same_kind(&rights->items[i], right) &&
            strcmp(rights->items[i].pattern, right->pattern) == 0)
            return true;
    return false;
}

static void append(struct rights *rights, const struct right *right)
{
    *APPEND(rights->items, rights->count) = (struct right){
        .effect = right->effect,
        .action = right->action,
        .application = right->action == ACTION_APPLICATION ? xstrdup(right->application) : NULL,
        .pattern = xstrdup(right->pattern),
    };
}

void rights_put(struct rights *rights, const struct right *right)
{
    if (!holds(rights, right))
        append(rights, right);
}

int rights_check_count(size_t count, struct error *err)
{
    if (count > RIGHTS_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "a token holds at most %d rights; use wildcards, or list them in a set "
                         "of the policy and name that as @SET",
                         RIGHTS_MAX);
    return 0;
}

static int add_parts(struct rights *rights, enum effect effect, const char *action,
                     const char *resource, struct error *err)
{
    struct right right = {.effect = effect};
    CLEANUP(string_free) char *pattern = NULL;
    if (action_parse(action, &right.action, err) < 0 ||
        pattern_normalize_or_set(right.action, resource, &pattern, err) < 0)
        return -1;
    if (right.action == ACTION_ENV && effect != EFFECT_DENY &&
        text_starts_with(pattern, RESERVED_VARIABLES))
        return error_set(err, ERR_USAGE,
                         RESERVED_VARIABLES "* variables are Writ's own and are never passed in");

    right.application = (char *)action;
    right.pattern = pattern;
    if (holds(rights, &right))
        return 0;
    if (rights_check_count(rights->count + 1, err) < 0)
        return -1;
    append(rights, &right);
    return 0;
}

int rights_add_checked(struct rights *rights, const struct right *right, struct error *err)
{
    return add_parts(rights, right->effect, action_name(right->action, right->application),
                     right->pattern, err);
}

/* The caller owns *action, and *resource is inside `text`. */
static int split(const char *text, char **action, const char **resource, struct error *err)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        return error_set(err, ERR_USAGE,
                         "\"%.200s\" is not a right; write ACTION:RESOURCE, as in read:src/** or "
                         "'exec:git *'",
                         text);
    *action = span_dup(span_trim((struct span){text, (size_t)(colon - text)}));
    *resource = colon + 1;
    return 0;
}

int rights_add(struct rights *rights, enum effect effect, const char *text, struct error *err)
{
    CLEANUP(string_free) char *action = NULL;
    const char *resource = NULL;
    if (split(text, &action, &resource, err) < 0)
        return -1;
    if (add_parts(rights, effect, action, resource, err) < 0)
        return error_wrap(err, "right \"%.200s\"", text);
    return 0;
}

static int add_readings(struct rights *rights, enum effect effect, char *action,
                        const char *resource, size_t *budget, struct error *err)
{
    if (pattern_is_set(span_trim(span_of(resource)).data))
        return add_parts(rights, effect, action, resource, err);
    enum action parsed;
    CLEANUP(strings_done) struct strings readings = {0};
    if (action_parse(action, &parsed, err) < 0 ||
        readings_add_within(budget, parsed, action, effect, resource, &readings, err) < 0)
        return -1;
    for (size_t i = 0; i < readings.count; i++)
        if (add_parts(rights, effect, action, readings.items[i], err) < 0)
            return -1;
    return 0;
}

int rights_add_all(struct rights *rights, enum effect effect, const struct strings *texts,
                   struct error *err)
{
    size_t budget = READINGS_MAX;
    for (size_t i = 0; i < texts->count; i++) {
        CLEANUP(string_free) char *action = NULL;
        const char *resource = NULL;
        if (split(texts->items[i], &action, &resource, err) < 0)
            return -1;
        if (add_readings(rights, effect, action, resource, &budget, err) < 0)
            return error_wrap(err, "right \"%.200s\"", texts->items[i]);
    }
    return 0;
}

int rights_set_unlisted(struct rights *rights, const char *text, struct error *err)
{
    rights->unlisted_ask = text && strcmp(text, "ask") == 0;
    if (text && !rights->unlisted_ask && strcmp(text, "deny") != 0)
        return error_set(err, ERR_USAGE, "\"unlisted\" must be \"ask\" or \"deny\"");
    return 0;
}

void rights_list(const struct rights *rights, enum effect effect, struct strings *out)
{
    for (size_t i = 0; i < rights->count; i++) {
        const struct right *right = &rights->items[i];
        if (right->effect == effect)
            strings_adopt(
                out, xconcat(action_name(right->action, right->application), ":", right->pattern));
    }
}

bool rights_literals(const struct rights *rights, enum action action, struct strings *out)
{
    bool all = true;
    for (size_t i = 0; i < rights->count; i++)
        if (rights->items[i].effect == EFFECT_ALLOW && rights->items[i].action == action)
            all &= pattern_add_literal(rights->items[i].pattern, out);
    return all;
}

static bool is_first_of_its_kind(const struct rights *rights, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (same_kind(&rights->items[i], &rights->items[index]))
            return false;
    return true;
}

void rights_write(struct buf *out, const char *key, const struct rights *rights, bool packed)
{
    json_add_open(out, key, '[');
    for (size_t i = 0; i < rights->count; i++) {
        if (!is_first_of_its_kind(rights, i))
            continue;
        const struct right *first = &rights->items[i];
        json_add_open(out, NULL, packed ? '[' : '{');
        if (!packed)
            json_add_text(out, "type", DETAILS_TYPE);
        json_add_text(out, packed ? NULL : "effect", effect_name(first->effect));
        json_add_text(out, packed ? NULL : "action",
                      action_name(first->action, first->application));
        json_add_open(out, packed ? NULL : "resource", '[');
        for (size_t j = i; j < rights->count; j++)
            if (same_kind(first, &rights->items[j]))
                json_add_text(out, NULL, rights->items[j].pattern);
        buf_add_text(out, packed ? "]]" : "]}");
    }
    buf_add_char(out, ']');
}

json_t *rights_to_json(const struct rights *rights)
{
    CLEANUP(buf_done) struct buf text = {0};
    rights_write(&text, NULL, rights, false);
    struct error err;
    json_t *details = NULL;
    if (json_parse(buf_span(&text), &details, &err) < 0)
        abort();
    return details;
}

static int add_detail(const json_t *detail, struct rights *rights, struct error *err)
{
    static const char *const known[] = {"type", "effect", "action", "resource", NULL};
    enum effect effect;
    json_t *list = NULL;
    CLEANUP(string_free) char *action = NULL;
    CLEANUP(strings_done) struct strings resources = {0};
    if (json_expect_keys(detail, known, err) < 0 ||
        effect_parse(json_peek_text(detail, "effect"), &effect, err) < 0 ||
        json_get_text(detail, "action", REQUIRED, &action, err) < 0 ||
        json_get_member(detail, "resource", REQUIRED, JSON_ARRAY, &list, err) < 0 ||
        json_get_strings(detail, "resource", REQUIRED, &resources, err) < 0)
        return -1;
    if (strcmp(json_peek_text(detail, "type"), DETAILS_TYPE) != 0)
        return error_set(err, ERR_USAGE, "\"type\" must be \"" DETAILS_TYPE "\"");
    if (resources.count == 0)
        return error_set(err, ERR_USAGE, "\"resource\" is empty");
    for (size_t i = 0; i < resources.count; i++)
        if (add_parts(rights, effect, action, resources.items[i], err) < 0)
            return -1;
    return 0;
}

int rights_from_json(const json_t *details, struct rights *rights, struct error *err)
{
    if (!json_is_array(details))
        return error_set(err, ERR_USAGE, "authorization details must be a list");
    for (size_t i = 0; i < json_array_size(details); i++)
        if (add_detail(json_array_get(details, i), rights, err) < 0)
            return error_wrap(err, "authorization detail %zu", i + 1);
    return 0;
}

void rights_copy(struct rights *out, const struct rights *rights)
{
    out->unlisted_ask = rights->unlisted_ask;
    out->delegate_only = rights->delegate_only;
    for (size_t i = 0; i < rights->count; i++)
        append(out, &rights->items[i]);
}

void rights_done(struct rights *rights)
{
    for (size_t i = 0; i < rights->count; i++) {
        free(rights->items[i].application);
        free(rights->items[i].pattern);
    }
    free(rights->items);
    *rights = (struct rights){0};
}
