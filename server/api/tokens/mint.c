/* Minting: a root token for admin.token, and a child for anyone else. */
#include "server/api/tokens/mint.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "policy/mint/mint.h"
#include "policy/pattern/name.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/secret_route.h"
#include "server/api/access.h"
#include "server/api/routes.h"
#include "server/api/tokens/blocks.h"
#include "server/api/tokens/revoke.h"
#include "server/api/tokens/tokens.h"
#include "server/broker/vault.h"
#include "server/learning/journal.h"
#include "server/state/signed_copy.h"
#include "server/state/token_object.h"

#define KEY_MAX_BYTES 255
#define BUDGET_MAX INT32_MAX

/* Options, with the strings that they borrow. */
struct owned_options {
    struct mint_options options;
    char *preset;
    char *worktree;
    char *branch;
    char *unlisted;
};

static void owned_options_done(struct owned_options *owned)
{
    strings_done(&owned->options.allow);
    strings_done(&owned->options.only);
    strings_done(&owned->options.ask);
    strings_done(&owned->options.deny);
    strings_done(&owned->options.own);
    free(owned->preset);
    free(owned->worktree);
    free(owned->branch);
    free(owned->unlisted);
}

static int read_options(const json_t *body, struct owned_options *owned, struct error *err)
{
    struct mint_options *options = &owned->options;
    if (json_get_text(body, "preset", OPTIONAL, &owned->preset, err) < 0 ||
        json_get_text(body, "worktree", OPTIONAL, &owned->worktree, err) < 0 ||
        json_get_text(body, "branch", OPTIONAL, &owned->branch, err) < 0 ||
        json_get_text(body, "unlisted", OPTIONAL, &owned->unlisted, err) < 0 ||
        json_get_strings(body, "allow", OPTIONAL, &options->allow, err) < 0 ||
        json_get_strings(body, "only", OPTIONAL, &options->only, err) < 0 ||
        json_get_strings(body, "ask", OPTIONAL, &options->ask, err) < 0 ||
        json_get_strings(body, "deny", OPTIONAL, &options->deny, err) < 0 ||
        json_get_strings(body, "own", OPTIONAL, &options->own, err) < 0 ||
        json_get_bool(body, "delegate_only", OPTIONAL, &options->delegate_only, err) < 0)
        return -1;
    options->preset = owned->preset;
    options->worktree = owned->worktree;
    options->branch = owned->branch;
    options->unlisted = owned->unlisted;
    return 0;
}

/* The first token of a chain to have a repository or a home fixes it for the rest. */
static int read_places(const struct call *call, const struct token_entry *parent,
                       struct claims *claims, struct error *err)
{
    if (call_path(call, "repo", OPTIONAL, &claims->repo, err) < 0 ||
        call_path(call, "home", OPTIONAL, &claims->home, err) < 0)
        return -1;
    const char *repo = parent ? parent->record->claims.repo : NULL;
    const char *home = parent ? parent->record->claims.home : NULL;
    if (repo && claims->repo && strcmp(repo, claims->repo) != 0)
        return error_set(err, ERR_DENIED,
                         "the parent token is for the repository %s, so its child cannot be for "
                         "%s; leave out --repo, or ask an admin for a token",
                         repo, claims->repo);
    if (!claims->repo)
        claims->repo = xstrdup_optional(repo);

    /* A root without a home would let its child choose one that the denies on ~ miss. */
    if (home || !claims->home) {
        free(claims->home);
        claims->home = xstrdup_optional(parent ? home : call->server->user_home);
    }
    return 0;
}

/* The child of a bound token is bound too, by default to the same key. */
static int read_binding(const struct call *call, const struct token_entry *parent,
                        struct claims *claims, struct error *err)
{
    if (json_get_text(call->body, "dpop_jkt", OPTIONAL, &claims->key_id, err) < 0 ||
        (claims->key_id && key_check_id(claims->key_id, err) < 0))
        return -1;
    if (!claims->key_id && parent)
        claims->key_id = xstrdup_optional(parent->record->claims.key_id);
    return access_keep_bound(call, claims->key_id, err);
}

static int build_record(const struct call *call, const struct token_entry *parent,
                        struct mint_options options, struct token_record *record, struct error *err)
{
    const json_t *body = call->body;
    struct claims *claims = &record->claims;
    CLEANUP(rights_done) struct rights project = {0};
    options.project = &project;
    if (call_project(call, &project, err) < 0 || read_places(call, parent, claims, err) < 0 ||
        read_binding(call, parent, claims, err) < 0 ||
        tokens_read_expiry(call, parent, &claims->expires_s, err) < 0 ||
        json_get_integer(body, "max_runs", OPTIONAL, 0, BUDGET_MAX, &claims->max_runs, err) < 0 ||
        json_get_integer(body, "max_requests", OPTIONAL, 0, BUDGET_MAX, &claims->max_requests,
                         err) < 0 ||
        json_get_integer(body, "max_children", OPTIONAL, 0, BUDGET_MAX, &claims->max_children,
                         err) < 0 ||
        limits_from_json(body, &claims->limits, err) < 0 ||
        json_get_bool(body, "single_run", OPTIONAL, &record->single_run, err) < 0)
        return -1;
    if (parent) {
        limits_inherit(&claims->limits, &parent->record->claims.limits);
        strings_add_all(&claims->ancestors, &parent->record->claims.ancestors);
        strings_add(&claims->ancestors, parent->row.id);
    }
    struct chain above;
    token_entry_chain(parent, &above);
    struct mint_bounds bounds = {call->server->state.policy, &above, claims->actor, claims->home,
                                 claims->repo};
    int result = mint_expand(&bounds, &options, &claims->rights, &claims->own, err);
    if (!call->job.rehearsal && (result == 0 || err->code == ERR_DENIED))
        journal_note_mint(call->server, parent, &bounds, &options, result == 0);
    return result;
}

/* The new token needs the bearer and its ancestors, so they are never replaced. */
static int find_replaced(const struct call *call, const char *actor, struct strings *out,
                         struct error *err)
{
    CLEANUP(strings_done) struct strings found = {0};
    revoke_find_actor(call, actor, &found);
    for (size_t i = 0; i < found.count; i++) {
        struct token_entry *entry = NULL;
        if (state_live_token(&call->server->state, found.items[i], call->now_s, &entry, err) < 0)
            return -1;
        if (!entry->record->admin && !token_entry_within(call->bearer, found.items[i]))
            strings_add(out, found.items[i]);
    }
    strings_sort_unique(out);
    return 0;
}

static bool is_replaced(const struct token_entry *entry, const struct strings *replaced)
{
    while (entry && !strings_sorted_contain(replaced, entry->row.id))
        entry = entry->parent;
    return entry != NULL;
}

/* A token with no repository can work in any. */
static bool may_share_repo(const char *repo, const char *other)
{
    return !repo || !other || strcmp(repo, other) == 0;
}

static int require_unowned(const struct call *call, const struct claims *claims,
                           const struct strings *replaced, struct error *err)
{
    const struct token_entries *owners = &call->server->state.owners;
    for (size_t i = 0; claims->own.count > 0 && i < owners->count; i++) {
        struct token_entry *owner = owners->items[i];
        if (token_entry_state(owner, call->now_s) != TOKEN_LIVE || is_replaced(owner, replaced) ||
            strings_contain(&claims->ancestors, owner->row.id))
            continue;
        if (token_entry_open(owner, err) < 0)
            return -1;
        const struct claims *other = &owner->record->claims;
        if (!may_share_repo(claims->repo, other->repo))
            continue;
        CLEANUP(string_free) char *example = mint_own_overlap(&claims->own, &other->own);
        if (example)
            return error_set(err, ERR_CONFLICT,
                             "--own overlaps what token %s (%s) owns, for example %s; choose other "
                             "paths, %s end that token with `writ token revoke %s`",
                             other->id, other->actor, example,
                             strcmp(other->actor, claims->actor) == 0 ? "add --replace, or" : "or",
                             other->id);
    }
    return 0;
}

/* An agent would only report a failure of its model. */
static void warn_of_missing_secrets(const struct call *call, const struct rights *rights,
                                    struct strings *out)
{
    CLEANUP(strings_done) struct strings names = {0};
    for (const struct right *right = rights->items; right < rights->items + rights->count;
         right++) {
        if (right->action != ACTION_SECRET || right->effect != EFFECT_ALLOW)
            continue;
        CLEANUP(string_free) char *name = span_dup(secret_route_name(right->pattern));
        pattern_add_literal(name, &names);
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (json_object_get(state_items(&call->server->state, ITEM_SECRET), name))
            continue;
        strings_adopt(out, xasprintf("allow secret:%s gives nothing, since no such key is stored; "
                                     "an admin can run: writ secret set %s",
                                     name, name));
    }
}

/* Changes `options`. */
static void warn(const struct call *call, const struct token_entry *parent,
                 struct mint_options *options, struct minted *minted)
{
    strings_add_all(&options->allow, &options->only);
    for (size_t i = 0; i < options->own.count; i++)
        strings_adopt(&options->allow, xconcat("commit:", options->own.items[i]));
    const struct claims *claims = &minted->record.claims;
    struct token_entry child = {.row = {.id = claims->id, .actor = claims->actor},
                                .parent = (struct token_entry *)parent,
                                .record = &minted->record};
    tokens_warn(call, &child, options, &minted->warnings);
    warn_of_missing_secrets(call, &claims->rights, &minted->warnings);
}

static int mint(struct call *call, struct minted *out, struct error *err)
{
    struct server *server = call->server;
    const struct token_entry *parent = call->bearer->record->admin ? NULL : call->bearer;
    CLEANUP(string_free) char *actor = NULL;
    CLEANUP(owned_options_done) struct owned_options owned = {0};
    if (json_get_text(call->body, "actor", REQUIRED, &actor, err) < 0 ||
        json_get_bool(call->body, "replace", OPTIONAL, &out->replaces, err) < 0 ||
        read_options(call->body, &owned, err) < 0)
        return -1;

    struct token_record *record = &out->record;
    *record = token_record_new(server->identity.keyring->issuer, actor, call->now_s);
    struct author author = call_author(call);
    if (build_record(call, parent, owned.options, record, err) < 0 ||
        blocks_refuse(call, actor, err) < 0 ||
        (out->replaces && find_replaced(call, actor, &out->replaced, err) < 0) ||
        require_unowned(call, &record->claims, &out->replaced, err) < 0 ||
        tokens_spend(server->store, parent, BUDGET_CHILDREN, err) < 0 ||
        change_add_token(server->store, &author, &server->identity.key, record, parent,
                         &out->issued, err) < 0)
        return -1;
    out->expires_s = record->claims.expires_s;
    warn(call, parent, &owned.options, out);
    if (!out->replaces || call->job.rehearsal)
        return 0;
    CLEANUP(string_free) char *reason = xasprintf("replaced by token %s", record->claims.id);
    return revoke_all(call, &out->replaced, reason, err);
}

/* Idempotency-Key */

static int replay(struct call *call, const char *body_text, const char *id, struct minted *out,
                  struct error *err)
{
    CLEANUP(json_free) json_t *body = NULL;
    if (json_parse(span_of(body_text), &body, err) < 0)
        return -1;
    if (!json_equal(body, call->body))
        return error_set(err, ERR_CONFLICT,
                         "this Idempotency-Key was used with another body; choose a new key");
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (token_entry_fetch(call->server->store, id, &entry, err) < 0 ||
        access_keep_bound(call, entry->record->claims.key_id, err) < 0 ||
        signed_copy_newest(call->server, entry, &out->issued.text, err) < 0)
        return -1;
    token_object_begin(&out->issued.object, entry, call->now_s, NULL);
    out->expires_s = token_entry_expiry(entry);
    return token_entry_read_record(entry, &out->record, err);
}

int mint_token(struct call *call, struct minted *out, struct error *err)
{
    const char *key = http_header(call->exchange, "Idempotency-Key");
    if (!key || call->job.rehearsal)
        return mint(call, out, err);
    if (!key[0] || strlen(key) > KEY_MAX_BYTES)
        return error_set(err, ERR_USAGE, "an Idempotency-Key is 1 to %d bytes", KEY_MAX_BYTES);
    struct store *store = call->server->store;
    const char *caller = call->bearer->record->admin ? ACTOR_ADMIN : call->token;
    CLEANUP(string_free) char *earlier_body = NULL;
    CLEANUP(string_free) char *earlier_id = NULL;
    if (store_get_mint_key(store, caller, key, &earlier_body, &earlier_id, err) == 0)
        return replay(call, earlier_body, earlier_id, out, err);
    if (err->code != ERR_NOT_FOUND || mint(call, out, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf body = {0};
    json_write(&body, call->body);
    return store_add_mint_key(store, caller, key, buf_text(&body), out->record.claims.id, err);
}

void minted_done(struct minted *minted)
{
    token_record_done(&minted->record);
    issued_token_done(&minted->issued);
    strings_done(&minted->warnings);
    strings_done(&minted->replaced);
}

int mint_prepare(struct call *call, struct error *err)
{
    const json_t *own = json_object_get(call->body, "own");
    call->job.alone = json_is_string(own) || json_array_size(own) > 0 ||
                      json_is_true(json_object_get(call->body, "replace"));
    return json_get_bool(call->body, "dry_run", OPTIONAL, &call->job.rehearsal, err);
}

/* For a dry run, which has no id, and a replacement, whose reply grows as the old runs end. */
static int reopen_reply(struct call *call, struct error *err)
{
    CLEANUP(buf_done) struct buf text = call->reply_text;
    CLEANUP(json_free) json_t *of_runs = TAKE(call->reply);
    call->reply_text = (struct buf){0};
    if (json_parse(buf_span(&text), &call->reply, err) < 0)
        return -1;
    if (of_runs)
        json_object_update(call->reply, of_runs);
    if (call->job.rehearsal)
        call_put(call, "id", json_null());
    return 0;
}

int mint_write(struct call *call, struct error *err)
{
    CLEANUP(minted_done) struct minted minted = {0};
    if (mint_token(call, &minted, err) < 0)
        return -1;
    call->reply_text = minted.issued.object;
    minted.issued.object = (struct buf){0};
    if (minted.replaces)
        json_add_strings(&call->reply_text, "revoked", &minted.replaced);
    tokens_end_reply(call, call->job.rehearsal ? NULL : minted.issued.text, &minted.warnings);
    call->status = call->job.rehearsal ? 200 : 201;
    return call->job.rehearsal || minted.replaces ? reopen_reply(call, err) : 0;
}
