#include "server/api/tokens/revoke.h"

#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "policy/pattern/name.h"
#include "server/api/lease_status.h"
#include "server/api/routes.h"
#include "server/api/tokens/blocks.h"
#include "server/api/tokens/tokens.h"
#include "server/api/tokens/unsaved_end.h"
#include "server/housekeeping/pending_revocations.h"
#include "server/state/changes.h"

#define REASON_MAX_BYTES 500
#define COMMITS_MAX 10000

void revoke_find_actor(const struct call *call, const char *actor, struct strings *out)
{
    const char *scope = call_scope(call);
    const struct token_entries *all = &call->server->state.tokens;
    for (size_t i = 0; i < all->count; i++) {
        const struct token_entry *entry = all->items[i];
        if (strcmp(entry->row.actor, actor) == 0 && (!scope || token_entry_within(entry, scope)) &&
            token_entry_state(entry, call->now_s) == TOKEN_LIVE)
            strings_add(out, entry->row.id);
    }
}

static bool run_is_below(const struct run *run, const struct strings *sorted_ids)
{
    for (size_t i = 0; i < run->ancestors.count; i++)
        if (strings_sorted_contain(sorted_ids, run->ancestors.items[i]))
            return true;
    return strings_sorted_contain(sorted_ids, run->token);
}

int revoke_all(struct call *call, const struct strings *ids, const char *reason, struct error *err)
{
    const struct state *state = &call->server->state;
    struct author author = call_author(call);
    /* Not for a mint that replaces, which is all or nothing. */
    if (call->route->urgent)
        unsaved_end_prepare(call, json_pack("{s:o, s:o}", "tokens", json_from_strings(ids),
                                            "reason", json_bytes(reason)));
    /* They are dead in memory, and a repeat must not pass for saved because of that. */
    if (pending_revocations_write(call->server, err) < 0)
        return -1;
    for (size_t i = 0; i < ids->count; i++) {
        const struct token_entry *entry = table_find(&state->tokens_by_id, ids->items[i]);
        if (entry && token_entry_state(entry, call->now_s) == TOKEN_LIVE &&
            change_revoke(call->server->store, &author, entry, reason, err) < 0)
            return -1;
    }
    CLEANUP(strings_done) struct strings sorted = {0};
    strings_add_all(&sorted, ids);
    strings_sort_unique(&sorted);
    CLEANUP(strings_done) struct strings awaited = {0};
    for (size_t i = 0; i < state->run_count; i++)
        if (run_is_below(state->runs[i], &sorted))
            strings_add(&awaited, state->runs[i]->id);
    runs_await(call, &awaited);
    return 0;
}

struct commit_list {
    json_t *commits;
    struct map *seen;
    bool cut;
};

static bool add_commit(void *context, const struct published_row *row)
{
    struct commit_list *list = context;
    CLEANUP(string_free) char *key = xasprintf("%s %s %s", row->commit, row->branch, row->repo);
    if (!map_add(list->seen, key))
        return true;
    list->cut = json_array_size(list->commits) == COMMITS_MAX;
    if (list->cut)
        return false;
    json_t *commit = json_object();
    json_put(commit, "commit", json_bytes(row->commit));
    json_put(commit, "branch", json_bytes(row->branch));
    json_put(commit, "repo", json_bytes(row->repo));
    json_put(commit, "actor", json_bytes(row->actor));
    json_array_append_new(list->commits, commit);
    return true;
}

static int put_commits(struct call *call, struct store *store, const struct strings *ids,
                       struct error *err)
{
    CLEANUP(map_done) struct map seen = {0};
    struct commit_list list = {json_array(), &seen, false};
    call_put(call, "commits", list.commits);
    for (size_t i = 0; i < ids->count && !list.cut; i++)
        if (store_list_published(store, ids->items[i], add_commit, &list, err) < 0)
            return -1;
    if (list.cut)
        call_put(call, "more_commits", json_true());
    return 0;
}

int revoke_list_commits(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (tokens_look_up(lookup, call->id, &entry, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings ids = {0};
    strings_add(&ids, entry->row.id);
    return put_commits(call, lookup.store, &ids, err);
}

int revoke_read_reason(const struct call *call, char **out, struct error *err)
{
    if (json_get_text(call->body, "reason", OPTIONAL, out, err) < 0)
        return -1;
    if (*out && strlen(*out) > REASON_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE, "a reason is at most %d bytes", REASON_MAX_BYTES);
    return 0;
}

/* `actor` is the one that "block" would block, or NULL. */
static int revoke_and_report(struct call *call, const struct strings *ids, const char *actor,
                             struct error *err)
{
    bool block = false;
    CLEANUP(string_free) char *reason = NULL;
    if (revoke_read_reason(call, &reason, err) < 0 ||
        json_get_bool(call->body, "block", OPTIONAL, &block, err) < 0)
        return -1;
    if (block && !actor)
        return error_set(err, ERR_USAGE, "\"block\" goes with one actor, or with one token");
    if (block && blocks_add(call, actor, reason, err) < 0)
        return -1;
    call_put(call, "revoked", json_from_strings(ids));
    if (call->job.rehearsal)
        return 0;
    if (revoke_all(call, ids, reason, err) < 0 ||
        put_commits(call, call->server->store, ids, err) < 0)
        return -1;
    if (!block)
        unsaved_end_suffices(call);
    return 0;
}

int revoke_by_id(struct call *call, struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (tokens_fetch_visible(call, call->id, &entry, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings ids = {0};
    strings_add(&ids, entry->row.id);
    return revoke_and_report(call, &ids, entry->row.actor, err);
}

/* Every token, where both are NULL. */
struct token_group {
    const char *team;
    const char *repo;
};

/* A wildcard makes no member, or a lead with team:* would take every team along. */
static bool names_group(const struct claims *claims, struct token_group group)
{
    if (!group.team)
        return !group.repo || (claims->repo && strcmp(claims->repo, group.repo) == 0);
    CLEANUP(strings_done) struct strings teams = {0};
    rights_literals(&claims->rights, ACTION_TEAM, &teams);
    return strings_contain(&teams, group.team);
}

static void find_running(const struct state *state, struct token_group group, struct strings *out)
{
    for (size_t i = 0; i < state->run_count; i++) {
        const struct run *run = state->runs[i];
        if ((group.team && run->team && strcmp(run->team, group.team) == 0) ||
            (group.repo && run->repo && strcmp(run->repo, group.repo) == 0))
            strings_add(out, run->token);
    }
    strings_sort_unique(out);
}

/* From the console, "all" leaves its user and the admin signed in, in each of their browsers. */
static bool keeps_signed_in(const struct call *call, const struct token_entry *entry,
                            struct token_group group)
{
    const struct token_entry *session = call->bearer;
    if (!session->record->console || group.team || group.repo)
        return false;
    return token_entry_within(session, entry->row.id) ||
           (entry->record->console &&
            (entry->parent == session->parent || entry->parent->record->admin));
}

/* Appends the topmost members, but never the caller or admin.token. */
static int find_group(const struct call *call, struct token_group group, struct strings *out,
                      struct error *err)
{
    const struct state *state = &call->server->state;
    const char *scope = call_scope(call);
    CLEANUP(strings_done) struct strings running = {0};
    CLEANUP(map_done) struct map taken = {0};
    find_running(state, group, &running);
    for (size_t i = 0; i < state->tokens.count; i++) {
        struct token_entry *entry = state->tokens.items[i];
        if (token_entry_state(entry, call->now_s) != TOKEN_LIVE || entry == call->bearer ||
            (scope && !token_entry_within(entry, scope)))
            continue;
        if (entry->parent && map_find(&taken, entry->parent->row.id)) {
            map_add(&taken, entry->row.id);
            continue;
        }
        if (token_entry_open(entry, err) < 0)
            return -1;
        if (entry->record->admin || keeps_signed_in(call, entry, group) ||
            (!names_group(&entry->record->claims, group) &&
             !strings_sorted_contain(&running, entry->row.id)))
            continue;
        map_add(&taken, entry->row.id);
        strings_add(out, entry->row.id);
    }
    return 0;
}

int revoke_prepare(struct call *call, struct error *err)
{
    return json_get_bool(call->body, "dry_run", OPTIONAL, &call->job.rehearsal, err);
}

int revoke_by_choice(struct call *call, struct error *err)
{
    CLEANUP(string_free) char *actor = NULL;
    CLEANUP(string_free) char *team = NULL;
    CLEANUP(string_free) char *repo = NULL;
    bool all = false;
    if (json_get_text(call->body, "actor", OPTIONAL, &actor, err) < 0 ||
        json_get_text(call->body, "team", OPTIONAL, &team, err) < 0 ||
        call_path(call, "repo", OPTIONAL, &repo, err) < 0 ||
        json_get_bool(call->body, "all", OPTIONAL, &all, err) < 0 ||
        (actor && name_check_actor(actor, err) < 0) || (team && name_check_team(team, err) < 0))
        return -1;
    if (!!actor + !!team + !!repo + all != 1)
        return error_set(err, ERR_USAGE, "give one of \"actor\", \"team\", \"repo\" and \"all\"");

    CLEANUP(strings_done) struct strings ids = {0};
    if (actor)
        revoke_find_actor(call, actor, &ids);
    else if (find_group(call, (struct token_group){team, repo}, &ids, err) < 0)
        return -1;
    return revoke_and_report(call, &ids, actor, err);
}
