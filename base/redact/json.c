/* Redaction of every string in a JSON value. */
#include <math.h>
#include <string.h>

#include "base/redact/redact.h"

/* What is deeper could make the records around it unreadable to a parser with a limit. */
#define MAX_DEPTH 16

/* A larger number may be rounded, when it is written, to one that cannot be read back. */
#define MAX_REAL 1e308

static json_t *redact_value(json_t *value, struct argument_trail *trail, int depth);

/*
 * Most values hold no secret, so each of these three gives a new one only if it differs, else NULL.
 */
static json_t *redact_array(json_t *array, int depth)
{
    json_t *copy = NULL;
    struct argument_trail trail = {.is_list = true};
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *item = redact_value(json_array_get(array, i), &trail, depth);
        if (item)
            json_array_set_new(copy = copy ? copy : json_copy(array), i, item);
    }
    return copy;
}

static json_t *redact_object(json_t *object, int depth)
{
    json_t *copy = NULL;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (object, key, member) {
        json_t *redacted = redact_value(member, &(struct argument_trail){0}, depth);
        if (redacted)
            json_put(copy = copy ? copy : json_copy(object), key, redacted);
    }
    return copy;
}

static json_t *redact_value(json_t *value, struct argument_trail *trail, int depth)
{
    if (json_is_string(value)) {
        CLEANUP(buf_done) struct buf text = {0};
        redact_argument(&text, trail, json_string_value(value));
        bool differs = strcmp(buf_text(&text), json_string_value(value)) != 0;
        return differs ? json_string_nocheck(buf_text(&text)) : NULL; /* no character is cut */
    }
    if (!json_is_array(value) && !json_is_object(value))
        return fabs(json_real_value(value)) > MAX_REAL ? json_string(REDACTED) : NULL;
    if (depth == MAX_DEPTH)
        return json_string(REDACTED);
    return json_is_array(value) ? redact_array(value, depth + 1) : redact_object(value, depth + 1);
}

json_t *redact_json(json_t *value)
{
    json_t *redacted = redact_value(value, &(struct argument_trail){0}, 0);
    return redacted ? redacted : json_incref(value);
}
