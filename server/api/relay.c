/* A request for an upstream: judged and audited here, and then the broker's. */
#include <string.h>

#include "base/alloc.h"
#include "policy/name.h"
#include "server/api/routes.h"
#include "server/broker/broker.h"
#include "server/broker/transfer.h"
#include "server/broker/vault.h"

static struct span last_word(const struct call *call, const char *header)
{
    const char *value = http_header(call->exchange, header);
    struct span text = span_trim(span_of(value ? value : ""));
    const char *space = memrchr(text.data, ' ', text.len);
    return space ? (struct span){space + 1, text.len - (size_t)(space + 1 - text.data)} : text;
}

struct span relay_credential(const struct call *call)
{
    const json_t *item = json_object_get(state_items(&call->server->state, ITEM_SECRET), call->id);
    /* For a missing secret too, the caller should hear what is really wrong. */
    struct span own =
        last_word(call, item ? json_peek_text(item, "header") : binding_likely_header(call->id));
    struct span usual = last_word(call, "Authorization");
    /* A client may fill in both, one of them with a stand-in. A token is the longer. */
    return own.len > usual.len ? own : usual;
}

static void hand_to_broker(struct call *call)
{
    broker_submit(call->server->broker, TAKE(call->transfer));
}

int relay_judge(struct call *call, struct error *err)
{
    CLEANUP(rights_done) struct rights project = {0};
    if (name_check_secret(call->id, err) < 0 || call_project(call, &project, err) < 0)
        return -1;
    return broker_require(call->server, call->token, call->id, &project, err);
}

int relay_begin(struct call *call, struct error *err)
{
    const struct server *server = call->server;
    const json_t *item = json_object_get(state_items(&server->state, ITEM_SECRET), call->id);
    const char *path = http_path(call->exchange) + strlen(RELAY_PATH) + strlen(call->id);
    CLEANUP(binding_done) struct binding binding = {0};
    CLEANUP(secret_free) char *key = NULL;
    CLEANUP(string_free) char *url = NULL;
    if (relay_judge(call, err) < 0 || broker_start(server->broker, err) < 0 ||
        vault_open(server->home, call->id, item, &binding, &key, err) < 0 ||
        binding_target(&binding, path, http_raw_query(call->exchange), &url, err) < 0)
        return -1;

    CLEANUP(secret_free) char *credential = span_dup(relay_credential(call));
    struct transfer_plan plan = {call->token, credential, call->id, key, &binding, url};
    if (transfer_new(&plan, call->exchange, &call->transfer, err) < 0)
        return -1;
    call->respond = hand_to_broker;
    struct author author = call_author(call);
    json_t *detail = json_pack("{s:o, s:o}", "method", json_bytes(http_method(call->exchange)),
                               "path", json_bytes(path));
    return audit_write(server->store, &author, "secret.use", call->id, detail, err);
}
