#include "server/api/relay_request.h"

#include <string.h>

#include "server/broker/binding.h"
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

const char *relay_path(const struct call *call)
{
    return http_path(call->exchange) + strlen(RELAY_PATH) + strlen(call->id);
}

enum git_request relay_git_classify(const struct call *call)
{
    return git_http_classify(http_method(call->exchange), relay_path(call),
                             http_raw_query(call->exchange));
}
