#include "server/state/approval_answer.h"

int approval_read_text(const json_t *object, const char *key, enum presence presence,
                       struct strings *storage, const char **out, struct error *err)
{
    char *text = NULL;
    if (json_get_text(object, key, presence, &text, err) < 0)
        return -1;
    if (text)
        strings_adopt(storage, text);
    *out = text;
    return 0;
}

int approval_answer_read(const json_t *object, struct strings *storage, struct approval_answer *out,
                         struct error *err)
{
    int64_t shared = -1;
    if (approval_read_text(object, "token", OPTIONAL, storage, &out->token, err) < 0 ||
        approval_read_text(object, "actor", REQUIRED, storage, &out->actor, err) < 0 ||
        json_get_integer(object, "at", REQUIRED, 0, INT64_MAX, &out->at_s, err) < 0 ||
        approval_read_text(object, "reason", OPTIONAL, storage, &out->reason, err) < 0 ||
        json_get_bool(object, "as_admin", OPTIONAL, &out->as_admin, err) < 0 ||
        json_get_integer(object, "shared", OPTIONAL, 0, INT32_MAX, &shared, err) < 0)
        return -1;
    out->has_authority = shared >= 0;
    out->shared = out->has_authority ? (size_t)shared : 0;
    return 0;
}

static const char *keep(struct strings *storage, const char *text)
{
    if (!text)
        return NULL;
    strings_add(storage, text);
    return storage->items[storage->count - 1];
}

struct approval_answer approval_answer_copy(const struct approval_answer *answer,
                                            struct strings *storage)
{
    struct approval_answer copy = *answer;
    copy.token = keep(storage, answer->token);
    copy.actor = keep(storage, answer->actor);
    copy.reason = keep(storage, answer->reason);
    return copy;
}

json_t *approval_answer_to_json(const struct approval_answer *answer)
{
    if (!answer->actor)
        return json_null();
    json_t *object = json_object();
    json_put(object, "token", json_bytes(answer->token));
    json_put(object, "actor", json_bytes(answer->actor));
    json_put(object, "at", json_integer(answer->at_s));
    json_put(object, "reason", json_bytes(answer->reason));
    if (answer->has_authority) {
        json_put(object, "as_admin", json_boolean(answer->as_admin));
        json_put(object, "shared", json_integer((json_int_t)answer->shared));
    }
    return object;
}
