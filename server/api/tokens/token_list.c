/* Listing tokens, and showing one. */
#include <string.h>

#include "base/alloc.h"
#include "server/api/routes.h"
#include "server/api/tokens/tokens.h"

struct live_tokens {
    const struct token_filter *filter;
    int64_t now_s;
    struct strings *ids;
};

static bool add_if_wanted(void *context, const struct entry *entry)
{
    const struct live_tokens *live = context;
    const struct token_filter *filter = live->filter;
    if ((!filter->actor || strcmp(entry->row.actor, filter->actor) == 0) &&
        (!filter->below || entry_within(entry, filter->below)) &&
        entry_state(entry, live->now_s) == TOKEN_LIVE)
        strings_add(live->ids, entry->row.id);
    return live->ids->count < (size_t)filter->limit;
}

/* Gives one more than `limit`, if there is one, to show that a page follows. */
static int list_ids(const struct call *call, struct lookup lookup, size_t limit,
                    struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *actor = NULL;
    CLEANUP(string_free) char *after = NULL;
    CLEANUP(entry_free_fetched) struct entry *previous = NULL;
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

/* Leaves *out NULL if memory lacks it. It is not left open, or a listing would open them all. */
static int describe_loaded(const struct call *call, const char *id, json_t **out, struct error *err)
{
    CLEANUP(record_done) struct record record = {0};
    READING(&call->server->state);
    const struct entry *known = table_find(&call->server->state.tokens_by_id, id);
    if (known && entry_read_record(known, &record, err) < 0)
        return -1;
    if (known)
        *out = entry_to_json(&(struct entry){known->row, known->parent, .record = &record},
                             call->now_s);
    return 0;
}

static int add_listed(struct call *call, struct store *store, const char *id, struct error *err)
{
    CLEANUP(json_free) json_t *token = NULL;
    CLEANUP(entry_free_fetched) struct entry *fetched = NULL;
    if (describe_loaded(call, id, &token, err) < 0 ||
        (!token && entry_fetch(store, id, &fetched, err) < 0))
        return -1;
    if (fetched)
        token = entry_to_json(fetched, call->now_s);
    json_write(&call->reply_text, token);
    return 0;
}

int tokens_list(struct call *call, struct lookup lookup, struct error *err)
{
    size_t limit = 0;
    CLEANUP(strings_done) struct strings ids = {0};
    if (call_limit(call, &limit, err) < 0 || list_ids(call, lookup, limit, &ids, err) < 0)
        return -1;
    struct buf *text = &call->reply_text;
    buf_add_text(text, "{\"tokens\":[");
    for (size_t i = 0; i < ids.count && i < limit; i++) {
        buf_add_text(text, i ? "," : "");
        if (add_listed(call, lookup.store, ids.items[i], err) < 0)
            return -1;
    }
    CLEANUP(json_free) json_t *next = json_bytes(ids.count > limit ? ids.items[limit - 1] : NULL);
    buf_add_text(text, "],\"next\":");
    json_write(text, next);
    buf_add_char(text, '}');
    return 0;
}

int tokens_show(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(entry_free_fetched) struct entry *entry = NULL;
    if (tokens_look_up(lookup, call->id, &entry, err) < 0)
        return -1;
    call->reply = entry_to_json(entry, call->now_s);
    const struct entry *revoked = entry_first_revoked(entry);
    if (revoked)
        call_put(call, "revocation",
                 json_pack("{s:s, s:o, s:o}", "token", revoked->row.id, "actor",
                           json_bytes(revoked->row.actor), "how",
                           json_bytes(revoked->row.revoked)));
    return 0;
}
