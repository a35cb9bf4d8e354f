#include "server/state.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

#define CLOSING_ROUNDS 40

#define WRITING(shared) \
    CLEANUP(state_unlock) __attribute__((unused)) struct state *writing_ = lock_for_writing(shared)

struct state *state_lock(struct state *state)
{
    pthread_rwlock_rdlock(&state->lock);
    return state;
}

static struct state *lock_for_writing(struct state *state)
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
        .tokens_by_id = {.key_offset = offsetof(struct entry, row.id)},
        .tokens_by_digest = {.key_offset = offsetof(struct entry, row.digest)},
        .runs_by_id = {.key_offset = offsetof(struct run, id)},
        .approvals.by_id = {.key_offset = offsetof(struct approval, id)},
        .items = json_object(),
        .unsaved = json_array(),
        .current_until_ms = INT64_MAX,
        .next_expiry_s = INT64_MAX,
    };
}

void state_done(struct state *state)
{
    for (size_t i = 0; i < state->tokens.count; i++)
        entry_free(state->tokens.items[i]);
    for (size_t i = 0; i < state->run_count; i++)
        run_free(&state->runs[i]);
    for (size_t i = 0; i < state->approvals.count; i++)
        approval_free(&state->approvals.items[i]);
    free(state->approvals.items);
    table_done(&state->approvals.by_id);
    free(state->tokens.items);
    free(state->owners.items);
    free(state->runs);
    table_done(&state->tokens_by_id);
    table_done(&state->tokens_by_digest);
    table_done(&state->runs_by_id);
    json_free(&state->items);
    json_free(&state->unsaved);
    policy_free(&state->policy);
    policy_free(&state->managed);
    policy_free(&state->expected);
    pthread_rwlock_destroy(&state->lock);
}

static void note_expiry(struct state *state, int64_t expires_s)
{
    if (expires_s < state->next_expiry_s)
        state->next_expiry_s = expires_s;
}

static void add_token(struct state *state, struct token_row *row)
{
    struct entry *parent = row->parent ? table_find(&state->tokens_by_id, row->parent) : NULL;
    if (row->expires_s <= state->latest_s || (row->parent && !parent))
        return; /* it or an ancestor has expired */
    struct entry *entry = xcalloc(1, sizeof(*entry));
    entry->parent = parent;
    entry_update(entry, row);
    *APPEND(state->tokens.items, state->tokens.count) = entry;
    if (entry->row.owns_paths)
        *APPEND(state->owners.items, state->owners.count) = entry;

    WRITING(state);
    table_add(&state->tokens_by_id, entry);
    table_add(&state->tokens_by_digest, entry);
}

static void update_token(struct state *state, struct entry *entry, struct token_row *row)
{
    if (row->revision != entry->row.revision || row->revoked)
        state->runs_affected = true;
    WRITING(state);
    table_remove(&state->tokens_by_digest, entry);
    entry_update(entry, row);
    table_add(&state->tokens_by_digest, entry);
}

static int apply_token(void *context, struct token_row *row, struct error *err)
{
    (void)err;
    struct state *state = context;
    note_expiry(state, row->expires_s);
    struct entry *entry = table_find(&state->tokens_by_id, row->id);
    if (entry)
        update_token(state, entry, row);
    else
        add_token(state, row);
    return 0;
}

static void advance_run(struct state *state, struct run *run, enum run_phase phase)
{
    state->runs_affected = true;
    WRITING(state);
    run->phase = phase;
    if (phase < RUN_LOST)
        return;
    size_t at = 0;
    while (state->runs[at] != run)
        at++;
    state->run_count--;
    memmove(&state->runs[at], &state->runs[at + 1], (state->run_count - at) * sizeof(run));
    table_remove(&state->runs_by_id, run);
    run_free(&run);
}

static int apply_run(void *context, struct run_row *row, struct error *err)
{
    struct state *state = context;
    struct run *run = table_find(&state->runs_by_id, row->id);
    if (run) {
        advance_run(state, run, row->phase);
    } else if (row->phase < RUN_LOST) {
        if (run_from_row(row, &run, err) < 0)
            return -1;
        WRITING(state);
        table_add(&state->runs_by_id, run);
        *APPEND(state->runs, state->run_count) = run;
    }
    return 0;
}

static int apply_approval(void *context, struct approval_row *row, struct error *err)
{
    struct state *state = context;
    struct approvals *open = &state->approvals;
    struct approval *newer = NULL;
    if (row->state <= APPROVAL_APPROVED && approval_from_row(row, &newer, err) < 0)
        return -1;
    CLEANUP(approval_free) struct approval *older = table_find(&open->by_id, row->id);
    size_t at = older ? 0 : open->count;
    while (older && open->items[at] != older)
        at++;
    state->runs_affected = true;

    WRITING(state);
    if (older)
        table_remove(&open->by_id, older);
    if (newer) {
        *(older ? &open->items[at] : APPEND(open->items, open->count)) = newer;
        table_add(&open->by_id, newer);
        open->given += approval_stands(newer);
    } else if (older) {
        open->count--;
        memmove(&open->items[at], &open->items[at + 1], (open->count - at) * sizeof(older));
    }
    return 0;
}

static int apply_item(void *context, const struct item_row *row, struct error *err)
{
    struct state *state = context;
    json_t *record = NULL;
    if (row->record && json_parse(span_of(row->record), &record, err) < 0)
        return error_wrap(err, "the stored %s \"%s\" is damaged", row->kind, row->name);
    state->runs_affected = true;
    state->items_changed = true;

    WRITING(state);
    if (!state_items(state, row->kind))
        json_put(state->items, row->kind, json_object());
    if (record)
        json_put(state_items(state, row->kind), row->name, record);
    else
        json_object_del(state_items(state, row->kind), row->name);
    if (state->identity && strcmp(row->kind, ITEM_KEY) == 0)
        return identity_follow(state->identity, row->name, record, err);
    return 0;
}

void state_expect_policy(struct state *state, struct policy *policy)
{
    policy_free(&state->expected);
    state->expected = policy;
}

static int apply_policy(void *context, struct policy_row *row, struct error *err)
{
    struct state *state = context;
    struct policy *policy = TAKE(state->expected);
    if (policy && !span_equals(policy_text(policy), row->document))
        policy_free(&policy);
    if (!policy && policy_parse(span_of(row->document), &policy, err) < 0)
        return error_wrap(err, "the stored policy is damaged");
    policy_set_version(policy, row->version);
    policy_set_managed(policy, state->managed);
    state->runs_affected = true;

    struct policy *old = state->policy;
    {
        WRITING(state);
        state->policy = policy;
    }
    policy_free(&old);
    return 0;
}

static struct store_follower follower_of(struct state *state)
{
    return (struct store_follower){apply_token, apply_run,    apply_approval,
                                   apply_item,  apply_policy, state};
}

int state_load(struct state *state, struct store *store, struct error *err)
{
    struct store_follower follower = follower_of(state);
    if (store_get_time(store, &state->saved_s, err) < 0)
        return -1;
    state_see_time(state, state->saved_s);
    return store_load(store, state_see_time(state, clock_now_s()), &follower, &state->place, err);
}

int state_follow(struct state *state, struct store *store, struct error *err)
{
    struct store_follower follower = follower_of(state);
    return state->policy ? store_follow(store, &follower, &state->place, err) : 0;
}

static void swap_contents(struct state *state, struct state *other)
{
    size_t start = offsetof(struct state, policy);
    char kept[sizeof(*state) - offsetof(struct state, policy)];
    WRITING(state);
    state->reloads++;
    memcpy(kept, (char *)state + start, sizeof(kept));
    memcpy((char *)state + start, (char *)other + start, sizeof(kept));
    memcpy((char *)other + start, kept, sizeof(kept));

    struct identity keys = *state->identity;
    *state->identity = *other->identity;
    *other->identity = keys;
    explicit_bzero(&keys, sizeof(keys));
}

int state_reload(struct state *state, struct store *store, struct error *err)
{
    CLEANUP(identity_done) struct identity identity = {0};
    if (identity_load(store, &identity, err) < 0)
        return -1;
    CLEANUP(state_done) struct state other;
    state_init(&other);
    other.identity = &identity;
    other.latest_s = state->latest_s;
    other.managed = state->managed;
    other.managed_revision = state->managed_revision;
    int result = state_load(&other, store, err);
    if (result == 0)
        swap_contents(state, &other);
    other.managed = NULL;
    return result;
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

void state_revoke_unsaved(struct state *state, struct entry *entry, const char *why)
{
    state->runs_affected = state->has_unsaved = true;
    WRITING(state);
    entry->row.revoked = xstrdup(why);
    entry->is_unsaved = true;
}

/* Moves the expired entries of `list` to `expired`, if that is given. */
static void separate_expired(struct entries *list, int64_t now_s, struct entries *expired)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (now_s < entry_expiry(list->items[i]))
            list->items[kept++] = list->items[i];
        else if (expired)
            *APPEND(expired->items, expired->count) = list->items[i];
    }
    list->count = kept;
}

void state_sweep(struct state *state, int64_t now_s)
{
    struct entries expired = {0};
    separate_expired(&state->owners, now_s, NULL);
    separate_expired(&state->tokens, now_s, &expired);

    /* Children first, so that no reader follows a link to a freed parent. */
    while (expired.count > 0) {
        struct entry *entry = expired.items[--expired.count];
        WRITING(state);
        table_remove(&state->tokens_by_id, entry);
        table_remove(&state->tokens_by_digest, entry);
        entry_free(entry);
    }
    free(expired.items);

    state->next_expiry_s = INT64_MAX;
    for (size_t i = 0; i < state->tokens.count; i++)
        note_expiry(state, state->tokens.items[i]->row.expires_s);
}

void state_close_idle(struct state *state)
{
    struct entries *all = &state->tokens;
    size_t share = all->count / CLOSING_ROUNDS + 1;
    if (state->next_to_close >= share * CLOSING_ROUNDS)
        state->next_to_close = 0;
    for (; share > 0; share--, state->next_to_close++) {
        struct entry *entry =
            state->next_to_close < all->count ? all->items[state->next_to_close] : NULL;
        if (entry && entry->record) {
            WRITING(state);
            entry_close_if_idle(entry);
        }
    }
}

int state_live_token(const struct state *state, const char *id, int64_t now_s, struct entry **out,
                     struct error *err)
{
    struct entry *entry = table_find(&state->tokens_by_id, id);
    if (!entry)
        return error_set(err, ERR_EXPIRED, "token %s has expired; ask for a new one", id);
    if (entry_require_live(entry, state_see_time(state, now_s), err) < 0 ||
        entry_open(entry, err) < 0)
        return -1;
    *out = entry;
    return 0;
}

enum token_state state_of_token(const struct state *state, const char *id, int64_t now_s)
{
    const struct entry *entry = table_find(&state->tokens_by_id, id);
    return entry ? entry_state(entry, state_see_time(state, now_s)) : TOKEN_EXPIRED;
}

json_t *state_items(const struct state *state, const char *kind)
{
    return json_object_get(state->items, kind);
}

int64_t state_version(const struct state *state, const struct entry *entry)
{
    /* Servers may differ in their managed policy, and no other change must make up for that. */
    int64_t version = policy_version(state->policy) + (state->managed_revision << 32);
    for (; entry; entry = entry->parent)
        version += entry->row.revision;
    return version;
}
