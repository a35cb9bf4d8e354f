/* Actors for which no token may be minted. */
#include "server/api/tokens/blocks.h"

#include <string.h>

#include "base/text.h"
#include "policy/pattern/name.h"
#include "server/api/routes.h"
#include "server/state/changes.h"

static json_t *find_block(const struct call *call, const char *actor)
{
    return json_object_get(state_items(&call->server->state, ITEM_BLOCK), actor);
}

int blocks_add(struct call *call, const char *actor, const char *reason, struct error *err)
{
    if (call_require(call, ACTION_ADMIN, "tokens", err) < 0)
        return error_wrap(err, "blocking an actor");
    if (strcmp(actor, ACTOR_ADMIN) == 0)
        return error_set(err, ERR_USAGE,
                         "\"" ACTOR_ADMIN "\" cannot be blocked: nobody could lift that");
    struct author author = call_author(call);
    json_t *block =
        json_pack("{s:o, s:o, s:I, s:o}", "actor", json_bytes(actor), "reason", json_bytes(reason),
                  "at", (json_int_t)call->now_s, "by", json_bytes(call->actor));
    call_put(call, "blocked", block);
    if (change_item(call->server->store, ITEM_BLOCK, actor, block, err) < 0)
        return -1;
    return audit_write(call->server->store, &author, "actor.block", actor, json_incref(block), err);
}

int blocks_refuse(const struct call *call, const char *actor, struct error *err)
{
    const json_t *block = find_block(call, actor);
    const char *reason = json_peek_text(block, "reason");
    if (!block)
        return 0;
    return error_set(
        err, ERR_DENIED,
        "the actor \"%s\" was blocked by %s%s%s\n  an admin can run: writ token unblock %s", actor,
        json_peek_text(block, "by"), reason[0] ? ": " : "", reason, actor);
}

int blocks_list(struct call *call, struct error *err)
{
    (void)err;
    json_t *list = json_array();
    const char *actor = NULL;
    json_t *block = NULL;
    json_object_foreach (state_items(&call->server->state, ITEM_BLOCK), actor, block)
        json_array_append_new(list, json_deep_copy(block));
    call_put(call, "blocks", list);
    return 0;
}

int blocks_lift(struct call *call, struct error *err)
{
    CLEANUP(buf_done) struct buf decoded = {0};
    const char *actor = text_percent_decode(call->id, &decoded) ? buf_text(&decoded) : call->id;
    call->reply = json_deep_copy(find_block(call, actor));
    if (!call->reply)
        return error_set(err, ERR_NOT_FOUND,
                         "the actor \"%.140s\" is not blocked; see: writ token blocks", actor);
    struct author author = call_author(call);
    if (change_item(call->server->store, ITEM_BLOCK, actor, NULL, err) < 0)
        return -1;
    return audit_write(call->server->store, &author, "actor.unblock", actor, NULL, err);
}
