#include "executor/protocol/denials.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* So that a command cannot make the list grow without end by trying commits. */
#define MAX_BEFORE_COMMITS 1000

void denials_add(struct denials *denials, const char *action, const char *resource,
                 const char *reason, bool grantable)
{
    *APPEND(denials->items, denials->count) =
        (struct denial){xstrdup(action), xstrdup(resource), xstrdup(reason), grantable, false};
}

void denials_add_all(struct denials *denials, const struct denials *others)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct denial *other = &others->items[i];
        denials_add(denials, other->action, other->resource, other->reason, other->grantable);
        denials->items[denials->count - 1].stopped_commit = other->stopped_commit;
    }
}

/* Gives the count if it is not there. */
static size_t find(const struct denials *denials, const char *action, const char *resource)
{
    size_t at = 0;
    while (at < denials->count && (strcmp(denials->items[at].action, action) != 0 ||
                                   strcmp(denials->items[at].resource, resource) != 0))
        at++;
    return at;
}

bool denials_contain(const struct denials *denials, const char *action, const char *resource)
{
    return find(denials, action, resource) < denials->count;
}

void denials_note_commit(struct denials *denials, const struct denials *causes)
{
    for (size_t i = 0; i < denials->count; i++)
        denials->items[i].stopped_commit = false;
    for (size_t i = 0; i < causes->count; i++) {
        const struct denial *cause = &causes->items[i];
        size_t at = find(denials, cause->action, cause->resource);
        if (at == denials->count && at < MAX_BEFORE_COMMITS)
            denials_add(denials, cause->action, cause->resource, cause->reason, cause->grantable);
        if (at < denials->count)
            denials->items[at].stopped_commit = true;
    }
}

bool denials_any_grantable(const struct denials *denials)
{
    for (size_t i = 0; i < denials->count; i++)
        if (denials->items[i].grantable)
            return true;
    return false;
}

json_t *denials_to_json(const struct denials *denials, size_t most)
{
    json_t *list = json_array();
    for (size_t i = 0; i < denials->count && i < most; i++) {
        const struct denial *denial = &denials->items[i];
        json_array_append_new(
            list, json_pack("{s:o, s:o, s:o}", "action", json_bytes(denial->action), "resource",
                            json_bytes(denial->resource), "reason", json_bytes(denial->reason)));
    }
    return list;
}

json_t *denials_pack(const struct denials *denials)
{
    json_t *list = denials_to_json(denials, denials->count);
    for (size_t i = 0; i < denials->count; i++) {
        json_t *item = json_array_get(list, i);
        json_put(item, "grantable", json_boolean(denials->items[i].grantable));
        json_put(item, "stopped_commit", json_boolean(denials->items[i].stopped_commit));
    }
    return list;
}

void denials_unpack(const json_t *list, struct denials *out)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        *APPEND(out->items, out->count) =
            (struct denial){xstrdup(json_peek_text(item, "action")),
                            json_to_bytes(json_object_get(item, "resource")),
                            json_to_bytes(json_object_get(item, "reason")),
                            json_is_true(json_object_get(item, "grantable")),
                            json_is_true(json_object_get(item, "stopped_commit"))};
    }
}

void denials_done(struct denials *denials)
{
    for (size_t i = 0; i < denials->count; i++) {
        free(denials->items[i].action);
        free(denials->items[i].resource);
        free(denials->items[i].reason);
    }
    free(denials->items);
    *denials = (struct denials){0};
}
