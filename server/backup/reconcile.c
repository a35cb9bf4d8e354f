#include "server/backup/reconcile.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/api/tokens/blocks.h"
#include "server/policy/managed_policy.h"
#include "server/state/changes.h"

int installation_open(const char *path, struct installation **out, struct error *err)
{
    CLEANUP(installation_free) struct installation *opened = xcalloc(1, sizeof(*opened));
    state_init(&opened->state);
    opened->state.identity = &opened->identity;
    if (store_open_sqlite(path, &opened->store, err) < 0 || store_check(opened->store, err) < 0 ||
        identity_load(opened->store, &opened->identity, err) < 0 ||
        state_load(&opened->state, opened->store, err) < 0)
        return -1;
    store_accept(opened->store);
    *out = TAKE(opened);
    return 0;
}

void installation_free(struct installation **installation)
{
    if (!*installation)
        return;
    store_close(&(*installation)->store);
    state_done(&(*installation)->state);
    identity_done(&(*installation)->identity);
    free(TAKE(*installation));
}

/* The items of one kind from the file and from the old database, by name. */
static json_t *later_items(struct hindsight hindsight, const char *kind)
{
    json_t *items = json_object();
    json_object_update(items, json_object_get(hindsight.revocations, kind));
    const char *name = NULL;
    json_t *item = NULL;
    json_object_foreach (hindsight.old ? state_items(&hindsight.old->state, kind) : NULL, name,
                         item)
        if (!identity_is_revoked(json_object_get(items, name)))
            json_object_set(items, name, item);
    return items;
}

/* Keys */

/* Later keys come along, so that what they signed verifies, and a revoked one is not forgotten. */
static int add_later_keys(struct store *store, json_t *keys, json_t *later, struct error *err)
{
    const char *id = NULL;
    json_t *item = NULL;
    json_object_foreach (later, id, item) {
        if (json_object_get(keys, id) ||
            !(identity_is_revoked(item) || json_object_get(item, "seed")))
            continue;
        json_object_set(keys, id, item);
        if (change_item(store, ITEM_KEY, id, item, err) < 0)
            return -1;
    }
    return 0;
}

static int judge_key(struct store *store, const char *id, json_t *item, json_t *later,
                     enum key_choice choice, struct strings *revoked, struct error *err)
{
    if (identity_is_revoked(item) || (later ? !identity_is_revoked(later) : choice == KEYS_KEEP))
        return 0;
    if (!later && choice == KEYS_UNDECIDED)
        return error_set(
            err, ERR_USAGE,
            "nothing here says whether the key %s was revoked after the backup\n"
            "  --keys revoke  is safe, and its receipts and checkpoints stop verifying\n"
            "  --keys keep    is for when you know that no key was revoked",
            id);
    strings_add(revoked, id);
    return later ? change_item(store, ITEM_KEY, id, later, err)
                 : identity_revoke_key(store, id, item, "in doubt at a restore", err);
}

/* Appends those of the backup's keys that it revokes. */
static int reconcile_keys(const struct installation *backup, struct hindsight hindsight,
                          enum key_choice choice, struct strings *revoked, struct error *err)
{
    CLEANUP(json_free) json_t *keys = json_copy(state_items(&backup->state, ITEM_KEY));
    CLEANUP(json_free) json_t *later = later_items(hindsight, ITEM_KEY);
    if (add_later_keys(backup->store, keys, later, err) < 0)
        return -1;
    int64_t newest = 0;
    bool can_sign = false;
    size_t in_use = 0;
    const char *id = NULL;
    json_t *item = NULL;
    json_object_foreach (keys, id, item) {
        if (judge_key(backup->store, id, item, json_object_get(later, id), choice, revoked, err) <
            0)
            return -1;
        bool valid = !identity_is_revoked(item) && !strings_contain(revoked, id);
        int64_t number = json_integer_value(json_object_get(item, "number"));
        in_use += valid;
        can_sign = number > newest ? valid : can_sign;
        newest = number > newest ? number : newest;
    }
    /* Without the old database the newest key may have been retired, so another signs. */
    if (can_sign && (hindsight.old || in_use >= KEYRING_MAX_KEYS))
        return 0;
    CLEANUP(string_free) char *added = NULL;
    return identity_add_key(backup->store, newest + 1, &added, err);
}

/* Tokens */

/* Why a token that the backup has as live must end, or NULL. `later` is NULL if it is not known. */
static const char *verdict_on(const struct token_entry *entry, const struct token_entry *later,
                              const struct strings *revoked_keys)
{
    if (!later)
        return "by a restore, which could not tell whether it had ended after the backup";
    if (later->row.revoked)
        return later->row.revoked;
    if (later->row.revision != entry->row.revision)
        return "by a restore, because it was renewed or granted more after the backup";
    if (entry->record->single_run && later->row.runs_used != entry->row.runs_used)
        return "by a restore, because its single run started after the backup";
    for (size_t i = 0; i < revoked_keys->count; i++)
        if (token_record_signed_by(entry->row.record, revoked_keys->items[i]))
            return "by a restore, with its key";
    return NULL;
}

static int reconcile_token(struct store *store, struct token_entry *entry,
                           const struct installation *old, const struct strings *revoked_keys,
                           struct error *err)
{
    const struct token_entry *later =
        old ? table_find(&old->state.tokens_by_id, entry->row.id) : NULL;
    if (later && token_entry_open(entry, err) < 0)
        return -1;
    const char *why = verdict_on(entry, later, revoked_keys);
    if (!why)
        return store_raise_counts(store, &later->row, err);
    entry->row.revoked = xstrdup(why); /* so that its descendants are seen to be dead */
    return store_revoke_token(store, entry->row.id, why, err);
}

static json_int_t count_live(const struct token_entries *all, int64_t now_s)
{
    json_int_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += token_entry_state(all->items[i], now_s) == TOKEN_LIVE;
    return count;
}

static int reconcile_tokens(const struct installation *backup, const struct installation *old,
                            const struct strings *revoked_keys, json_t *outcome, struct error *err)
{
    const struct token_entries *all = &backup->state.tokens;
    int64_t now_s = clock_now_s();
    json_int_t before = count_live(all, now_s);
    for (size_t i = 0; i < all->count; i++)
        if (token_entry_state(all->items[i], now_s) != TOKEN_REVOKED &&
            reconcile_token(backup->store, all->items[i], old, revoked_keys, err) < 0)
            return -1;
    json_int_t kept = count_live(all, now_s);
    json_put(outcome, "tokens_kept", json_integer(kept));
    json_put(outcome, "tokens_revoked", json_integer(before - kept));
    return 0;
}

/* The rest */

static int reconcile_blocks(const struct installation *backup, struct hindsight hindsight,
                            json_t *outcome, struct error *err)
{
    CLEANUP(json_free) json_t *later = later_items(hindsight, ITEM_BLOCK);
    json_t *actors = json_array();
    json_put(outcome, "actors_blocked", actors);
    const char *actor = NULL;
    json_t *block = NULL;
    json_object_foreach (later, actor, block) {
        if (json_object_get(state_items(&backup->state, ITEM_BLOCK), actor))
            continue;
        json_array_append_new(actors, json_bytes(actor));
        if (change_item(backup->store, ITEM_BLOCK, actor, block, err) < 0)
            return -1;
    }
    return 0;
}

static int reconcile_runs(const struct installation *backup, const struct installation *old,
                          struct error *err)
{
    for (size_t i = 0; i < backup->state.run_count; i++) {
        const struct run *run = backup->state.runs[i];
        const struct run *later = old ? table_find(&old->state.runs_by_id, run->id) : NULL;
        if ((later ? store_advance_run(backup->store, run->id, later->phase, NULL, err)
                   : run_end(backup->store, run, RUN_LOST, err)) < 0)
            return -1;
    }
    return 0;
}

static int reconcile_approvals(const struct installation *backup, const struct installation *old,
                               struct error *err)
{
    struct author author = author_system();
    for (size_t i = 0; i < backup->state.approvals.count; i++) {
        const struct approval *open = backup->state.approvals.items[i];
        const struct approval *later =
            old ? table_find(&old->state.approvals.by_id, open->id) : NULL;
        CLEANUP(approval_free) struct approval *copy = NULL;
        if ((!later || later->state != open->state) &&
            (approval_fetch(backup->store, open->id, &copy, err) < 0 ||
             approval_close(backup->store, &author, &copy, APPROVAL_WITHDRAWN,
                            "a restore found it ended, or could not tell", err) < 0))
            return -1;
    }
    return 0;
}

int reconcile(const struct installation *backup, struct hindsight hindsight, enum key_choice choice,
              json_t *outcome, struct error *err)
{
    const struct installation *old = hindsight.old;
    CLEANUP(strings_done) struct strings revoked_keys = {0};
    if (reconcile_keys(backup, hindsight, choice, &revoked_keys, err) < 0 ||
        reconcile_tokens(backup, old, &revoked_keys, outcome, err) < 0 ||
        reconcile_blocks(backup, hindsight, outcome, err) < 0 ||
        reconcile_runs(backup, old, err) < 0 || reconcile_approvals(backup, old, err) < 0)
        return -1;
    json_put(outcome, "keys_revoked", json_from_strings(&revoked_keys));
    return old ? managed_policy_carry(old->store, backup->store, err) : 0;
}
