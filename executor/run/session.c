#include "executor/run/session.h"

#include "base/alloc.h"
#include "executor/guard/unwatched.h"
#include "executor/session/needs.h"
#include "executor/session/place.h"

static char *place_of(const struct order *order, const struct outer_run *outer,
                      const struct verified *verified)
{
    return session_place(verified->writ_home, verified->claims.id, order->session,
                         outer ? outer->id : NULL);
}

int run_session_recall(struct order *order, const struct outer_run *outer,
                       const struct verified *verified, struct error *err)
{
    if (order->session && order->session_per_worktree) {
        CLEANUP(string_free) char *start = order->session;
        order->session = session_name_in(start, verified->worktree_name);
    }
    if (order->cd == CD_CALLERS)
        return 0;
    if (!order_enters_session(order))
        return error_set(err, ERR_USAGE, "--keep-cd and --follow-cd need --session NAME");
    if (order->cd == CD_KEEP && !order_shell_line(order))
        return error_set(err, ERR_USAGE,
                         "--keep-cd needs a shell line, as in -c LINE or bash -c LINE");
    CLEANUP(string_free) char *place = place_of(order, outer, verified);
    order->kept_directory = session_kept_directory(place, order->directory);
    return 0;
}

void run_session_remember(const struct order *order, const struct caller *caller,
                          const struct prepared *prepared, const struct launched *launched)
{
    const struct session_client *client = prepared->session_client;
    if (!client || !client->entered)
        return;
    const char *last = launched->sandbox ? launched->sandbox->end.directory : NULL;
    if (order->cd == CD_KEEP && last && last[0] == '/' &&
        strcmp(last, prepared->plan.manifest.directory) != 0)
        session_keep_directory(prepared->session_place, order->directory, last);
    if (!launched->sandbox && order->kept_directory &&
        launched->ending.outcome == OUTCOME_NOT_STARTED) {
        session_keep_directory(prepared->session_place, order->directory, NULL);
        caller_notice(caller, "the next command starts in %s",
                      json_peek_text(client->entered, "directory"));
    }
}

static struct session_subject subject_of(const struct order *order, const struct verified *verified,
                                         const struct prepared *prepared)
{
    return (struct session_subject){order,
                                    verified->worktree_name,
                                    verified->backend->name,
                                    &verified->project,
                                    &prepared->setting,
                                    &prepared->plan};
}

static char *find_gain(const void *prepared, const struct lease *lease)
{
    return prepared_find_gain(prepared, lease);
}

int run_session_open(const struct order *order, const struct outer_run *outer,
                     const struct verified *verified, const struct admitted *admitted,
                     struct prepared *prepared, struct error *err)
{
    prepared->session_place = place_of(order, outer, verified);
    struct session_subject subject = subject_of(order, verified, prepared);
    struct session_server_setting setting = {
        .name = order->session,
        .owner = order->owner,
        .outer = outer ? outer->gateway : 0,
        .place = prepared->session_place,
        .lease = admitted->lease,
        .plan = &prepared->plan,
        .places = &prepared->setting,
        .guard = prepared->guard,
        .egress = prepared->egress,
        .publisher = prepared->publisher,
        .needs = session_needs(&subject),
        .facts = json_pack("{s:s, s:b, s:i, s:o}", "run", admitted->lease->run, "has_git",
                           prepared->publisher != NULL, "limiter", (int)prepared->limiter, "links",
                           session_pack_links(prepared->plan.judge)),
        .find_gain = find_gain,
        .context = prepared,
    };
    return session_server_open(&setting, &prepared->session_server, err);
}

/* The guard has seen to all else. With none, the files must be looked through for each command. */
static int judge_paths(const struct lease *lease, struct prepared *out, struct error *err)
{
    if (out->setting.isolated && !out->setting.guarded)
        return plan_make(lease->first_grant, &out->setting, &out->plan, err);
    out->plan.judge = xcalloc(1, sizeof(*out->plan.judge));
    return path_judge_open(lease->first_grant, out->setting.bounds, out->plan.judge, err);
}

static json_t *list_staged(const struct prepared *prepared)
{
    struct error unknown;
    CLEANUP(strings_done) struct strings staged = {0};
    return prepared->setting.guarded && worktree_admin(prepared->worktree) &&
                   worktree_staged(prepared->worktree, &staged, &unknown) == 0
               ? json_from_strings(&staged)
               : json_null();
}

static int take_place(const struct order *order, struct caller *caller,
                      const struct verified *verified, struct lease *lease, struct prepared *out,
                      struct error *err)
{
    const json_t *entered = out->session_client->entered;
    struct manifest *changes = &out->plan.manifest;
    manifest_done(changes);
    if (json_get_strings(entered, "variables", REQUIRED, &changes->environment, err) < 0)
        return -1;
    changes->directory = order->kept_directory
                             ? xstrdup(order->kept_directory)
                             : json_to_bytes(json_object_get(entered, "directory"));
    manifest_set_variable(changes, "PWD", changes->directory);
    manifest_set_variable(changes, "WRIT_RUN", lease->run);
    out->limiter = (enum limiter)json_integer_value(json_object_get(entered, "limiter"));
    session_learn_links(out->plan.judge, json_object_get(entered, "links"));

    if (out->setting.isolated && !out->setting.guarded) {
        private_layer_read(&out->layer);
        if (unwatched_keep_work(out->origins, &out->plan, lease->run, err) < 0)
            return -1;
    }
    if (!json_is_true(json_object_get(entered, "has_git")))
        return 0;
    const struct strings none = {0};
    if (worktree_enter(out->worktree, &(struct worktree_view){&none, &none, &none}, NULL, err) < 0)
        return -1;
    prepared_add_publisher(caller, verified, lease, out);
    return 0;
}

int run_session_enter(const struct order *order, const struct outer_run *outer,
                      struct caller *caller, const struct verified *verified,
                      const struct admitted *admitted, supervisor_spawner *spawn,
                      struct prepared *out, struct error *err)
{
    struct lease *lease = admitted->lease;
    lease_keep(lease);
    if ((verified->backend->isolates &&
         egress_require_no_network_stream(order->detach ? NULL : order->stdio, err) < 0) ||
        run_open_worktree(order, caller, verified, lease, out, err) < 0 ||
        judge_paths(lease, out, err) < 0)
        return -1;

    CLEANUP(json_free)
    json_t *request = json_pack("{s:s, s:I, s:o, s:o, s:o, s:o}", "run", lease->run, "version",
                                (json_int_t)lease->version, "staged", list_staged(out), "token",
                                json_bytes(order->token), "directory", json_bytes(order->directory),
                                "environment", json_from_strings(&order->environment));
    out->session_place = place_of(order, outer, verified);
    struct session_client_setting setting = {
        out->session_place, subject_of(order, verified, out), lease, caller, outer, spawn};
    if (session_client_enter(&setting, request, &out->session_client, err) < 0)
        return -1;
    return out->session_client->entered ? take_place(order, caller, verified, lease, out, err) : 0;
}
