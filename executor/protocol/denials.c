#include "executor/protocol/denials.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void denials_add(struct denials *denials, const char *action, const char *resource,
                 const char *reason, bool grantable)
{
    *APPEND(denials->items, denials->count) =
        (struct denial){xstrdup(action), xstrdup(resource), xstrdup(reason), grantable};
}

void denials_add_all(struct denials *denials, const struct denials *others)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct denial *other = &others->items[i];
        denials_add(denials, other->action, other->resource, other->reason, other->grantable);
    }
}

bool denials_contain(const struct denials *denials, const char *action, const char *resource)
{
    for (size_t i = 0; i < denials->count; i++)
        if (strcmp(denials->items[i].action, action) == 0 &&
            strcmp(denials->items[i].resource, resource) == 0)
            return true;
    return false;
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
    for (size_t i = 0; i < denials->count; i++)
        json_put(json_array_get(list, i), "grantable", json_boolean(denials->items[i].grantable));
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
                            json_is_true(json_object_get(item, "grantable"))};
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
