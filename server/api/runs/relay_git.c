#include "server/api/runs/relay_git.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "policy/decide/layers.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/secret_route.h"
#include "server/api/problem.h"
#include "server/api/relay_request.h"
#include "server/broker/git_push.h"
#include "server/broker/vault.h"
#include "tokens/envelope.h"

/* In `git commit && git push`, the push comes before the commit is published. */
#define PUBLISH_PATIENCE_MS 20000
#define LOOK_EVERY_MS 200

struct push_note {
    struct git_push *push; /* NULL for any other request */
    int64_t deadline_ms;   /* until when its commits may yet be published */
};

static void push_note_done(void *note)
{
    git_push_free(&((struct push_note *)note)->push);
}

static struct push_note *note_of(struct call *call)
{
    static const struct note_kind kind = {sizeof(struct push_note), push_note_done};
    return call_note(call, &kind);
}

static bool is_for_git(const json_t *secret)
{
    return json_is_true(json_object_get(secret, "git"));
}

static void refuse(struct call *call)
{
    const struct git_push *push = note_of(call)->push;
    if (!push || !push->wants_report) {
        problem_reply(call->exchange, &call->job.err, call->problem);
        return;
    }
    struct http_response response = {200, "application/x-git-receive-pack-result", {0}};
    git_push_format_refusal(push, call->job.err.message, &response.body);
    http_reply(call->exchange, &response);
}

const struct dialect relay_git_dialect = {.refuse = refuse};

int relay_git_digest(struct call *call, struct error *err)
{
    struct push_note *note = note_of(call);
    note->push = xcalloc(1, sizeof(*note->push));
    note->deadline_ms = clock_steady_ms() + PUBLISH_PATIENCE_MS;
    return git_push_read(http_body(call->exchange), note->push, err);
}

/* Branches */

static int require_rights(const struct call *call, const struct chain *chain,
                          const struct ref_update *update, struct error *err)
{
    const struct policy *policy = call->server->state.policy;
    const char *branch = NULL;
    if (git_push_branch(update->ref, &branch, err) < 0 ||
        chain_require(chain, policy, ACTION_BRANCH, branch, err) < 0)
        return -1;
    if (!update->is_forced || chain_require(chain, policy, ACTION_FORCE, "*", err) == 0)
        return 0;
    if (!update->new_id)
        return error_set(err, ERR_DENIED, "to delete %s on the remote needs force:*", branch);
    return error_set(err, ERR_DENIED,
                     "the push does not show that %s keeps the commits that it has on the remote, "
                     "so it needs force:*\n  add commits on top of those, or push to a new branch",
                     branch);
}

/* Commits */

/* Fails with ERR_NOT_FOUND if it has none. Marks the pack's other commits that the receipt names.
 */
static int require_receipt(struct call *call, const char *repo, const char *commit, bool *published,
                           struct error *err)
{
    const struct git_pack *pack = &note_of(call)->push->pack;
    CLEANUP(string_free) char *text = NULL;
    CLEANUP(json_free) json_t *claims = NULL;
    CLEANUP(strings_done) struct strings named = {0};
    if (store_get_receipt(call->server->store, commit, repo, &text, err) < 0)
        return err->code != ERR_NOT_FOUND
                   ? -1
                   : error_set(err, ERR_NOT_FOUND,
                               "Writ has not published commit %.12s, so it cannot be pushed\n"
                               "  the run's notices say why, if it was made in this worktree\n"
                               "  one that was made outside Writ must be pushed from there first",
                               commit);
    if (envelope_open(call->server->identity.keyring, ENVELOPE_RECEIPT, span_of(text), &claims,
                      err) < 0 ||
        json_get_strings(claims, "commits", REQUIRED, &named, err) < 0)
        return error_set(err, ERR_DENIED, "the receipt of %.12s is not valid: %s", commit,
                         err->message);
    for (size_t i = 0; i < named.count; i++) {
        const struct pack_commit *sent = git_pack_find(pack, span_of(named.items[i]));
        if (sent)
            published[sent - pack->commits] = true;
    }
    return 0;
}

/* A tip need not be in the pack. Any other commit that is not, the remote has already. */
static int require_published(struct call *call, const char *repo, struct error *err)
{
    const struct git_push *push = note_of(call)->push;
    bool *published = xcalloc(push->pack.count + 1, sizeof(*published));
    int result = 0;
    for (size_t i = 0; result == 0 && i < push->count; i++)
        if (push->updates[i].new_id)
            result = require_receipt(call, repo, push->updates[i].new_id, published, err);
    for (size_t i = 0; result == 0 && i < push->pack.count; i++)
        if (!published[i])
            result = require_receipt(call, repo, push->pack.commits[i].id, published, err);
    free(published);
    return result;
}

static bool until_next_look(struct call *call, bool last)
{
    /* A server that is stopping ends each wait early. */
    if (last && clock_steady_ms() < call->waiter.deadline_ms)
        note_of(call)->deadline_ms = 0;
    return last;
}

static int judge_push(struct call *call, struct error *err)
{
    const struct run *run =
        call->confined.run ? table_find(&call->server->state.runs_by_id, call->confined.run) : NULL;
    CLEANUP(rights_done) struct rights project = {0};
    struct chain chain;
    token_entry_chain(call->bearer, &chain);
    chain.repo = !chain.repo && run ? run->repo : chain.repo;
    chain.project = &project;
    if (call_project(call, &project, err) < 0)
        return -1;
    if (!chain.repo)
        return error_set(err, ERR_DENIED,
                         "only a repository's published commits can be pushed, and this token has "
                         "no repository; push from a run, or mint it with --repo");
    const struct git_push *push = note_of(call)->push;
    for (size_t i = 0; i < push->count; i++)
        if (require_rights(call, &chain, &push->updates[i], err) < 0)
            return -1;
    if (require_published(call, chain.repo, err) == 0)
        return 0;
    if (err->code != ERR_NOT_FOUND)
        return -1;
    if (!run || clock_steady_ms() >= note_of(call)->deadline_ms)
        return error_set(err, ERR_DENIED, "%s", err->message);
    call_wait(call, until_next_look, LOOK_EVERY_MS);
    return 0;
}

int relay_git_judge(struct call *call, struct error *err)
{
    if (!is_for_git(json_object_get(state_items(&call->server->state, ITEM_SECRET), call->id))) {
        if (!git_http_may_push(http_method(call->exchange), relay_path(call),
                               http_raw_query(call->exchange)))
            return 0;
        return error_set(err, ERR_DENIED,
                         "a push needs a secret that was set with --git, and \"%s\" was not",
                         call->id);
    }
    if (relay_git_classify(call) == GIT_NONE)
        return error_set(err, ERR_DENIED,
                         "the secret \"%s\" carries only git's fetches and pushes, and neither LFS "
                         "nor a forge's API",
                         call->id);
    return note_of(call)->push ? judge_push(call, err) : 0;
}

void relay_git_describe(struct call *call, json_t *detail)
{
    const struct git_push *push = note_of(call)->push;
    if (!push)
        return;
    json_t *updates = json_array();
    for (size_t i = 0; i < push->count; i++) {
        const struct ref_update *update = &push->updates[i];
        json_array_append_new(updates,
                              json_pack("{so so so sb}", "ref", json_bytes(update->ref), "old",
                                        json_bytes(update->old_id), "new",
                                        json_bytes(update->new_id), "forced", update->is_forced));
    }
    json_put(detail, "push", updates);
}

/* For a run's git */

static bool gives_secret(const struct rule *rule)
{
    return rule->action == ACTION_SECRET && rule->effect != EFFECT_DENY;
}

json_t *relay_git_remotes(const struct call *call)
{
    const struct state *state = &call->server->state;
    struct chain chain;
    token_entry_chain(call->bearer, &chain);
    CLEANUP(layers_done) struct layers own = {state->policy, .wanted = gives_secret};
    layers_add_link(&own, &chain.links[0], true);

    json_t *remotes = json_object();
    const char *name = NULL;
    json_t *secret = NULL;
    json_object_foreach (state_items(state, ITEM_SECRET), name, secret)
        for (size_t i = 0; i < own.items[0].rule_count && is_for_git(secret); i++)
            if (glob_text_matches(secret_route_name(own.items[0].rules[i].pattern), span_of(name)))
                json_object_set(remotes, name, json_object_get(secret, "url"));
    return remotes;
}
