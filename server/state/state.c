#include "server/state/state.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/state/state_writing.h"

#define CLOSING_ROUNDS 40
#define AWAIT_STEP_US 100
#define SCANNED_UNDER_ONE_LOCK 128
#define BYTES_UNDER_ONE_LOCK ((size_t)64 << 10)

struct state *state_lock(struct state *state)
{
    pthread_rwlock_rdlock(&state->lock);
    return state;
}

struct state *state_lock_for_writing(struct state *state)
{
    pthread_rwlock_wrlock(&state->lock);
    return state;
}

void state_unlock(struct state **state)
{
    pthread_rwlock_unlock(&(*state)->lock);
}

void state_init(struct state *state)
{
    *state = (struct state){
        /* By default a stream of checks could keep a revocation out for ever. */
        .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .tokens_by_id = {.link_offset = offsetof(struct token_entry, by_id)},
        .tokens_by_digest = {.link_offset = offsetof(struct token_entry, by_digest)},
        .runs_by_id = {.link_offset = offsetof(struct run, by_id)},
        .approvals.by_id = {.link_offset = offsetof(struct approval, by_id)},
        .items = json_object(),
        .unsaved = json_array(),
        .current_until_ms = INT64_MAX,
        .next_expiry_s = INT64_MAX,
    };
}

void state_done(struct state *state)
{
    table_done(&state->tokens_by_id);
    table_done(&state->tokens_by_digest);
    table_done(&state->runs_by_id);
    table_done(&state->approvals.by_id);
    for (size_t i = 0; i < state->tokens.count; i++)
        token_entry_free(state->tokens.items[i]);
    for (size_t i = 0; i < state->run_count; i++)
        run_free(&state->runs[i]);
    for (size_t i = 0; i < state->approvals.count; i++)
        approval_free(&state->approvals.items[i]);
    free(state->approvals.items);
    free(state->tokens.items);
    free(state->owners.items);
    free(state->runs);
    json_free(&state->items);
    json_free(&state->unsaved);
    policy_free(&state->policy);
    policy_free(&state->managed);
    policy_free(&state->expected);
    pthread_rwlock_destroy(&state->lock);
}

void state_note_expiry(struct state *state, int64_t expires_s)
{
    if (expires_s < state->next_expiry_s)
        state->next_expiry_s = expires_s;
}

bool state_is_current(const struct state *state)
{
    return clock_steady_ms() < state->current_until_ms;
}

int state_require_current(const struct state *state, struct error *err)
{
    if (state_is_current(state))
        return 0;
    return error_set(err, ERR_UNREACHABLE,
                     "the server is out of touch with its database, so it decides nothing; try "
                     "again, or try another");
}

bool state_is_ahead(const struct state *state)
{
    int64_t latest_s = state->latest_s;
    return state->has_unsaved || clock_now_s() < latest_s;
}

int64_t state_see_time(const struct state *state, int64_t now_s)
{
    _Atomic int64_t *latest_s = (_Atomic int64_t *)&state->latest_s;
    for (int64_t seen_s = *latest_s;;) {
        if (seen_s >= now_s)
            return seen_s;
        if (atomic_compare_exchange_weak(latest_s, &seen_s, now_s))
            return now_s;
    }
}

void state_go_back(struct state *state, int64_t now_s)
{
    /* Under the lock, so that no reader brings back a time that it read before. */
    WRITING(state);
    state->latest_s = state->saved_s = now_s;
}

void state_revoke_unsaved(struct state *state, struct token_entry *entry, const char *why)
{
    state->runs_affected = true;
    state->has_unsaved = true;
    WRITING(state);
    entry->row.revoked = xstrdup(why);
    entry->is_unsaved = true;
}

void state_kill_unsaved(struct state *state, struct run *run)
{
    state->runs_affected = true;
    state->has_unsaved = true;
    WRITING(state);
    run->phase = RUN_KILLED;
}

/* Moves the expired entries of `list` to `expired`, if that is given. */
static void separate_expired(struct state *state, struct token_entries *list, int64_t now_s,
                             struct token_entries *expired)
{
    struct token_entries kept = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (now_s < token_entry_expiry(list->items[i]))
            *APPEND(kept.items, kept.count) = list->items[i];
        else if (expired)
            *APPEND(expired->items, expired->count) = list->items[i];
    }
    WRITING(state);
    free(list->items);
    *list = kept;
}

void state_sweep(struct state *state, int64_t now_s)
{
    struct token_entries expired = {0};
    separate_expired(state, &state->owners, now_s, NULL);
    separate_expired(state, &state->tokens, now_s, &expired);

    /* Children first, so that no reader follows a link to a freed parent. */
    while (expired.count > 0) {
        struct token_entry *entry = expired.items[--expired.count];
        WRITING(state);
        table_remove(&state->tokens_by_id, entry);
        table_remove(&state->tokens_by_digest, entry);
        token_entry_free(entry);
    }
    free(expired.items);

    state->next_expiry_s = INT64_MAX;
    for (size_t i = 0; i < state->tokens.count; i++)
        state_note_expiry(state, state->tokens.items[i]->row.expires_s);
}

void state_close_idle(struct state *state)
{
    struct token_entries *all = &state->tokens;
    size_t share = all->count / CLOSING_ROUNDS + 1;
    if (state->next_to_close >= share * CLOSING_ROUNDS)
        state->next_to_close = 0;
    for (; share > 0; share--, state->next_to_close++) {
        struct token_entry *entry =
            state->next_to_close < all->count ? all->items[state->next_to_close] : NULL;
        if (entry && entry->record) {
            WRITING(state);
            token_entry_close_if_idle(entry);
        }
    }
}

static size_t first_above(const struct token_entries *all, int64_t number)
{
    size_t at = 0;
    for (size_t end = all->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (all->items[middle]->row.number <= number)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

void state_scan_tokens(struct state *state, int64_t after,
                       bool (*visit)(void *context, const struct token_entry *entry), void *context)
{
    for (;;) {
        READING(state);
        const struct token_entries *all = &state->tokens;
        size_t at = first_above(all, after);
        for (size_t end = at + SCANNED_UNDER_ONE_LOCK; at < end; at++)
            if (at == all->count || !visit(context, all->items[at]))
                return;
        after = all->items[at - 1]->row.number;
    }
}

int64_t state_copy_policy(struct state *state, struct buf *text)
{
    for (int64_t version = -1, reloads = -1;;) {
        READING(state);
        if (version != policy_version(state->policy) || reloads != state->reloads)
            buf_truncate(text, 0);
        version = policy_version(state->policy);
        reloads = state->reloads;
        struct span whole = policy_text(state->policy);
        buf_add(text, whole.data + text->len, MIN(whole.len - text->len, BYTES_UNDER_ONE_LOCK));
        if (text->len == whole.len)
            return version;
    }
}

int state_await_read(const struct state *state, const struct store *reader, struct error *err)
{
    /* The writer's thread reads the feed straight after each commit, so this is rare and short. */
    while (store_read_is_ahead(reader) && state_is_current(state))
        usleep(AWAIT_STEP_US);
    return state_require_current(state, err);
}

int state_live_token(const struct state *state, const char *id, int64_t now_s,
                     struct token_entry **out, struct error *err)
{
    struct token_entry *entry = table_find(&state->tokens_by_id, id);
    if (!entry)
        return error_set(err, ERR_EXPIRED, "token %s has expired; ask for a new one", id);
    if (token_entry_require_live(entry, state_see_time(state, now_s), err) < 0 ||
        token_entry_open(entry, err) < 0)
        return -1;
    *out = entry;
    return 0;
}

enum token_state state_of_token(const struct state *state, const char *id, int64_t now_s)
{
    const struct token_entry *entry = table_find(&state->tokens_by_id, id);
    return entry ? token_entry_state(entry, state_see_time(state, now_s)) : TOKEN_EXPIRED;
}

json_t *state_items(const struct state *state, const char *kind)
{
    return json_object_get(state->items, kind);
}

int64_t state_version(const struct state *state, const struct token_entry *entry)
{
    /* Servers may differ in their managed policy, and no other change must make up for that. */
    int64_t version = policy_version(state->policy) + (state->managed_revision << 32);
    for (; entry; entry = entry->parent)
        version += entry->row.revision;
    return version;
}
