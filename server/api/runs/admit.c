/* Admission: whether a run may start. */
#include <string.h>

#include "base/alloc.h"
#include "base/version.h"
#include "policy/decide/grant.h"
#include "policy/pattern/name.h"
#include "server/api/access.h"
#include "server/api/lease_status.h"
#include "server/api/routes.h"
#include "server/api/runs/relay_git.h"
#include "server/api/tokens/tokens.h"
#include "server/approval/admission.h"

#define OFFERED_MAX 16
#define SESSIONS_MAX 64

static int read_run(const struct call *call, struct run **out, struct error *err)
{
    if (run_from_request(call->body, out, err) < 0)
        return -1;
    struct run *run = *out;
    string_free(&run->repo);
    string_free(&run->directory);
    if (name_check_worktree(run->worktree, err) < 0 ||
        (run->team && name_check_team(run->team, err) < 0) ||
        (run->session && name_check_session(run->session, err) < 0) ||
        call_repo(call, &run->repo, err) < 0 || call_project(call, &run->project, err) < 0 ||
        call_path(call, "directory", OPTIONAL, &run->directory, err) < 0)
        return -1;
    const struct token_record *record = call->bearer->record;
    run->id = secret_random_hex(SECRET_ID_BYTES);
    run->token = xstrdup(call->token);
    run->actor = xstrdup(call->actor);
    strings_add_all(&run->ancestors, &record->claims.ancestors);
    run->started_s = call->now_s;
    run->single_run = record->single_run;
    return 0;
}

static int require_rights(struct call *call, struct run *run, struct error *err)
{
    CLEANUP(strings_done) struct strings offered = {0};
    if (json_get_strings(call->body, "approvals", OPTIONAL, &offered, err) < 0)
        return -1;
    if (offered.count > OFFERED_MAX)
        return error_set(err, ERR_TOO_LARGE, "\"approvals\" has more than %d ids", OFFERED_MAX);
    struct judge judge = judge_for(call->server, call->bearer);
    judge.chain.project = &run->project;
    struct author author = call_author(call);
    CLEANUP(request_done) struct request refused = {0};
    if (admission_decide(&judge, &author, run, &offered, &refused, err) == 0)
        return 0;
    if (refused.resource) {
        call->problem = json_object();
        json_put(call->problem, "action", json_bytes(action_name(refused.action, NULL)));
        json_put(call->problem, "resource", json_bytes(refused.resource));
        json_put(call->problem, "grantable", json_boolean(err->grantable));
    }
    return -1;
}

static int find_live_run(const struct call *call, const char *id, const struct run **out,
                         struct error *err)
{
    struct run *run = table_find(&call->server->state.runs_by_id, id);
    struct token_entry *entry = NULL;
    if (!run || lease_status_of(call, run, &entry, err) != STANDING_LIVE)
        return error_set(err, ERR_NOT_FOUND, "there is no live run %.100s; see `writ ps`", id);
    *out = run;
    return 0;
}

static int require_join(const struct call *call, const struct run *run, struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    const struct run *host = NULL;
    if (json_get_text(call->body, "join", OPTIONAL, &id, err) < 0 ||
        (id && find_live_run(call, id, &host, err) < 0))
        return -1;
    if (!host || run_within(host, call->token))
        return 0;
    if (host->repo && run->repo && strcmp(host->repo, run->repo) == 0 &&
        call_may(call, ACTION_WORKTREE, host->worktree))
        return 0;
    if (host->team && call_may(call, ACTION_TEAM, host->team))
        return 0;
    return error_set(err, ERR_DENIED,
                     "refused: join run %s\n  it is not a run of this token or a descendant, and "
                     "the token has neither its worktree nor its team",
                     id);
}

static int require_parent_run(const struct call *call, const struct run *run, struct error *err)
{
    const struct run *parent = NULL;
    if (run->parent_run && find_live_run(call, run->parent_run, &parent, err) < 0)
        return -1;
    if (parent && !token_entry_within(call->bearer, parent->token))
        return error_set(err, ERR_DENIED,
                         "\"parent_run\" must be a run of this token or of an ancestor");
    return 0;
}

static bool same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

/*
 * A session is opened for a command that has been admitted to it. So it spends no budget, and what
 * was approved for that command is not asked again.
 */
static int require_opener(struct call *call, struct run *run, struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    const struct run *opener = NULL;
    if (json_get_text(call->body, "opened_by", REQUIRED, &id, err) < 0 ||
        find_live_run(call, id, &opener, err) < 0)
        return -1;
    if (run_is_session(opener) || !same(opener->token, run->token) ||
        !same(opener->session, run->session) || !same(opener->repo, run->repo) ||
        !same(opener->worktree, run->worktree) || !same(opener->backend, run->backend) ||
        !same(opener->team, run->team) || opener->force != run->force)
        return error_set(err, ERR_DENIED,
                         "\"opened_by\" must be a command of this token, admitted to this session "
                         "in the same place");
    for (const char *const *need = LIST("worktree", "sandbox", "team"); *need; need++)
        run_note_lift(run, *need, run_lift_of(opener, *need));

    const struct state *state = &call->server->state;
    size_t open = 0;
    for (size_t i = 0; i < state->run_count; i++)
        open += run_is_session(state->runs[i]) && same(state->runs[i]->token, run->token);
    if (open >= SESSIONS_MAX)
        return error_set(
            err, ERR_OVER_BUDGET,
            "a token may have %d sessions at once; end one: writ ps, then writ kill RUN",
            SESSIONS_MAX);

    struct judge judge = judge_for(call->server, call->bearer);
    judge.chain.project = &run->project;
    return admission_review(&judge, run, err);
}

/* Once its run has ended such a token is dead, so only open runs need be looked at. */
static int require_first_run(const struct call *call, struct error *err)
{
    const struct state *state = &call->server->state;
    for (size_t i = 0; i < state->run_count; i++)
        if (strcmp(state->runs[i]->token, call->token) == 0)
            return error_set(err, ERR_OVER_BUDGET,
                             "token %s (%s) is for a single run, which has started; mint a token "
                             "for the next",
                             call->token, call->actor);
    return 0;
}

int admit_prepare(struct call *call, struct error *err)
{
    call->job.alone = call->bearer->record->single_run;
    return access_keep_bound(call, NULL, err);
}

int admit_write(struct call *call, struct error *err)
{
    const struct server *server = call->server;
    const struct policy *policy = server->state.policy;
    struct chain chain;
    token_entry_chain(call->bearer, &chain);
    struct author author = call_author(call);

    CLEANUP(run_free) struct run *run = NULL;
    if (read_run(call, &run, err) < 0 ||
        (run_is_session(run) ? require_opener : require_rights)(call, run, err) < 0 ||
        require_join(call, run, err) < 0 || require_parent_run(call, run, err) < 0 ||
        (run->single_run && require_first_run(call, err) < 0) ||
        (!run_is_session(run) && tokens_spend(server->store, call->bearer, BUDGET_RUNS, err) < 0) ||
        run_store(server->store, run, err) < 0)
        return -1;
    json_t *detail = run_to_json(run);
    json_object_set(detail, "join", json_object_get(call->body, "join"));
    if (audit_write(server->store, &author, "run.admit", run->id, detail, err) < 0)
        return -1;

    CLEANUP(secret_free) char *lease = identity_lease(&server->identity, run->id);
    call->status = 201;
    call_put(call, "id", json_bytes(run->id));
    call_put(call, "lease", json_bytes(lease));
    call_put(call, "server_version", json_string(WRIT_VERSION));
    call_put(call, "lease_seconds", json_integer(server->options.lease_ms / 1000));
    call_put(call, "version", json_integer(state_version(&server->state, call->bearer)));
    call_put(call, "expires_at", json_integer(token_entry_expiry(call->bearer)));
    call_put(call, "git_remotes", relay_git_remotes(call));
    chain.repo = run->repo;
    chain.project = &run->project;
    const char *known_tables = http_header(call->exchange, GRANT_KNOWN_TABLES);
    call_put(call, "grant", grant_to_json_with(&chain, policy, known_tables));
    return 0;
}
