/* Listing tokens, and showing one. */
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "server/api/routes.h"
#include "server/api/tokens/tokens.h"
#include "server/state/token_object.h"

struct live_tokens {
    const struct token_filter *filter;
    int64_t now_s;
    struct strings *ids;
};

static bool add_if_wanted(void *context, const struct token_entry *entry)
{
    const struct live_tokens *live = context;
    const struct token_filter *filter = live->filter;
    if ((!filter->actor || strcmp(entry->row.actor, filter->actor) == 0) &&
        (!filter->below || token_entry_within(entry, filter->below)) &&
        token_entry_state(entry, live->now_s) == TOKEN_LIVE)
        strings_add(live->ids, entry->row.id);
    return live->ids->count < (size_t)filter->limit;
}

/* Gives one more than `limit`, if there is one, to show that a page follows. */
static int list_ids(const struct call *call, struct lookup lookup, size_t limit,
                    struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *actor = NULL;
    CLEANUP(string_free) char *after = NULL;
    CLEANUP(token_entry_free_fetched) struct token_entry *previous = NULL;
    if (json_get_text(call->query, "actor", OPTIONAL, &actor, err) < 0 ||
        json_get_text(call->query, "after", OPTIONAL, &after, err) < 0 ||
        (after && tokens_look_up(lookup, after, &previous, err) < 0))
        return -1;
    struct token_filter filter = {previous ? previous->row.number : 0, actor, lookup.scope,
                                  (int64_t)limit + 1};
    const char *state = json_peek_text(call->query, "state");
    if (strcmp(state, "all") == 0)
        return store_list_tokens(lookup.store, &filter, out, err);
    if (state[0] && strcmp(state, "live") != 0)
        return error_set(err, ERR_USAGE, "\"state\" must be live or all");
    state_scan_tokens(&call->server->state, filter.after_number, add_if_wanted,
                      &(struct live_tokens){&filter, call->now_s, out});
    return 0;
}

/* Sets *found if memory has it. It is not left open, or a listing would open them all. */
static int begin_loaded(struct call *call, const char *id, bool *found, struct error *err)
{
    CLEANUP(token_record_done) struct token_record record = {0};
    READING(&call->server->state);
    const struct token_entry *known = table_find(&call->server->state.tokens_by_id, id);
    *found = known != NULL;
    if (known && token_entry_read_record(known, &record, err) < 0)
        return -1;
    if (known)
        token_object_begin(&call->reply_text,
                           &(struct token_entry){known->row, known->parent, .record = &record},
                           call->now_s, NULL);
    return 0;
}

static int add_listed(struct call *call, struct store *store, const char *id, struct error *err)
{
    bool is_loaded = false;
    CLEANUP(token_entry_free_fetched) struct token_entry *fetched = NULL;
    if (begin_loaded(call, id, &is_loaded, err) < 0 ||
        (!is_loaded && token_entry_fetch_shallow(store, id, &fetched, err) < 0))
        return -1;
    if (fetched)
        token_object_begin(&call->reply_text, fetched, call->now_s, NULL);
    buf_add_char(&call->reply_text, '}');
    return 0;
}

int tokens_list(struct call *call, struct lookup lookup, struct error *err)
{
    size_t limit = 0;
    CLEANUP(strings_done) struct strings ids = {0};
    if (call_limit(call, &limit, err) < 0 || list_ids(call, lookup, limit, &ids, err) < 0)
        return -1;
    struct buf *text = &call->reply_text;
    json_add_open(text, NULL, '{');
    json_add_open(text, "tokens", '[');
    for (size_t i = 0; i < ids.count && i < limit; i++)
        if (add_listed(call, lookup.store, ids.items[i], err) < 0)
            return -1;
    buf_add_char(text, ']');
    json_add_text(text, "next", ids.count > limit ? ids.items[limit - 1] : NULL);
    buf_add_char(text, '}');
    return 0;
}

int tokens_show(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (tokens_look_up(lookup, call->id, &entry, err) < 0)
        return -1;
    token_object_begin(&call->reply_text, entry, call->now_s, NULL);
    const struct token_entry *revoked = token_entry_first_revoked(entry);
    if (revoked)
        json_add_value(&call->reply_text, "revocation",
                       json_pack("{s:s, s:o, s:o}", "token", revoked->row.id, "actor",
                                 json_bytes(revoked->row.actor), "how",
                                 json_bytes(revoked->row.revoked)));
    buf_add_char(&call->reply_text, '}');
    return 0;
}
