/* Loading the state from the store, and following its feed. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/state/state_writing.h"

static void add_token(struct state *state, struct token_row *row)
{
    struct token_entry *parent = row->parent ? table_find(&state->tokens_by_id, row->parent) : NULL;
    if (row->expires_s <= state->latest_s || (row->parent && !parent))
        return; /* it or an ancestor has expired */
    struct token_entry *entry = xcalloc(1, sizeof(*entry));
    entry->parent = parent;
    token_entry_update(entry, row);
    if (entry->row.owns_paths)
        *APPEND(state->owners.items, state->owners.count) = entry;

    WRITING(state);
    *APPEND(state->tokens.items, state->tokens.count) = entry;
    table_add(&state->tokens_by_id, entry, entry->row.id);
    table_add(&state->tokens_by_digest, entry, entry->row.digest);
}

static void update_token(struct state *state, struct token_entry *entry, struct token_row *row)
{
    if (row->revision != entry->row.revision || row->revoked)
        state->runs_affected = true;
    WRITING(state);
    table_remove(&state->tokens_by_digest, entry);
    token_entry_update(entry, row);
    table_add(&state->tokens_by_digest, entry, entry->row.digest);
}

static int apply_token(void *context, struct token_row *row, struct error *err)
{
    (void)err;
    struct state *state = context;
    state_note_expiry(state, row->expires_s);
    struct token_entry *entry = table_find(&state->tokens_by_id, row->id);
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
    CLEANUP(run_free) struct run *newer = NULL;
    if (row->phase < RUN_LOST && run_from_row(row, &newer, err) < 0)
        return -1;
    if (run && newer) {
        WRITING(state);
        struct run_ports older = run->ports;
        run->ports = newer->ports;
        newer->ports = older;
    }
    if (run && run->phase != row->phase) {
        advance_run(state, run, row->phase);
    } else if (!run && newer) {
        WRITING(state);
        table_add(&state->runs_by_id, newer, newer->id);
        *APPEND(state->runs, state->run_count) = TAKE(newer);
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
        table_add(&open->by_id, newer, newer->id);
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
