#include "executor/run/session.h"

#include "base/alloc.h"
#include "executor/guard/links.h"
#include "executor/guard/unwatched.h"
#include "executor/session/mounts.h"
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
                                         const struct prepared *prepared,
                                         const struct strings *dependencies)
{
    return (struct session_subject){
        order,
        verified->worktree_name,
        verified->backend,
        &verified->project,
        &prepared->setting,
        &prepared->plan,
        prepared->provision ? provision_overlay_mounts(prepared->provision) : NULL,
        dependencies};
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
    session_note_worktree(prepared->session_place, verified->repo, verified->worktree_name,
                          prepared->setting.bounds->root);
    CLEANUP(strings_done) struct strings dependencies = {0};
    provision_describe(prepared->provision, &dependencies);
    struct session_subject subject = subject_of(order, verified, prepared, &dependencies);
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
        .cgroups = &prepared->cgroups,
        .needs = session_needs(&subject),
        .facts =
            json_pack("{s:s, s:i}", "run", admitted->lease->run, "limiter", (int)prepared->limiter),
        .find_gain = find_gain,
        .context = prepared,
    };
    return session_server_open(&setting, &prepared->session_server, err);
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

static int complete_request(void *context, const struct outline *outline, json_t *request,
                            struct error *err)
{
    const struct entrant *entrant = context;
    struct prepared *prepared = entrant->prepared;
    CLEANUP(strings_done) struct strings dependencies = {0};
    if (provision_foresee(prepared->origins, &dependencies, err) < 0)
        return -1;
    /* A later plan, after the command has run, must look for itself. */
    prepared->setting.outline = outline;
    int planned = run_plan_command(entrant->caller, entrant->verified, entrant->admitted->lease,
                                   prepared, err);
    prepared->setting.outline = NULL;
    if (planned < 0)
        return -1;
    struct session_subject subject =
        subject_of(entrant->order, entrant->verified, prepared, &dependencies);
    json_put(request, "needs", session_needs(&subject));
    json_put(request, "start",
             json_pack("{s:o, s:o, s:o}", "staged", list_staged(prepared), "hidden",
                       session_list_hidden(&subject), "links", links_pack(prepared->plan.judge)));
    return 0;
}

static int take_place(const struct order *order, const struct lease *lease, struct prepared *out,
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
    return out->setting.isolated && !out->setting.guarded
               ? unwatched_keep_work(out->origins, &out->plan, lease->run, err)
               : 0;
}

static void call_session(struct entrant *entrant)
{
    struct prepared *out = entrant->prepared;
    if (out->session_client)
        return;
    out->session_place = place_of(entrant->order, entrant->outer, entrant->verified);
    out->session_client = session_client_new(&(struct session_client_setting){
        out->session_place, entrant->order, entrant->admitted->lease, entrant->caller,
        entrant->outer, entrant->spawn, complete_request, entrant});
}

static int open_worktree(const struct entrant *entrant, struct error *err)
{
    return run_open_worktree(entrant->order, entrant->caller, entrant->verified,
                             entrant->admitted->lease, entrant->prepared, err);
}

static void drop_head_start(void *context)
{
    struct prepared *prepared = ((struct entrant *)context)->prepared;
    if (!prepared->session_client)
        return;
    prepared_done(prepared);
    *prepared = (struct prepared)PREPARED_INIT;
}

/* A command that is then refused must not have made a worktree, or touched another's. */
static void begin_head_start(void *context)
{
    struct entrant *entrant = context;
    const struct prepared *prepared = entrant->prepared;
    if (prepared->session_client)
        return;
    call_session(entrant);
    struct error met_again_later;
    if (session_client_fd(prepared->session_client) >= 0 &&
        session_has_worktree(prepared->session_place, entrant->verified->repo,
                             entrant->verified->worktree_name) &&
        open_worktree(entrant, &met_again_later) < 0)
        drop_head_start(entrant);
}

struct head_start run_session_head_start(struct entrant *entrant)
{
    return (struct head_start){begin_head_start, drop_head_start, entrant};
}

int run_session_enter(struct entrant *entrant, struct error *err)
{
    const struct order *order = entrant->order;
    struct lease *lease = entrant->admitted->lease;
    struct prepared *out = entrant->prepared;
    call_session(entrant);
    lease_keep(lease);
    if ((entrant->verified->backend->isolates &&
         egress_require_no_network_stream(order->detach ? NULL : order->stdio, err) < 0) ||
        (!out->worktree && open_worktree(entrant, err) < 0))
        return -1;

    CLEANUP(json_free)
    json_t *request = json_pack("{s:s, s:I, s:o, s:o, s:o}", "run", lease->run, "version",
                                (json_int_t)lease->version, "token", json_bytes(order->token),
                                "directory", json_bytes(order->directory), "environment",
                                json_from_strings(&order->environment));
    if (session_client_enter(out->session_client, request, err) < 0)
        return -1;
    return out->session_client->entered ? take_place(order, lease, out, err) : 0;
}
