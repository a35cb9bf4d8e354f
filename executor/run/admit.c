#include "executor/run/admit.h"

#include <string.h>

#include "base/alloc.h"
#include "client/ask.h"
#include "git/repo/repository.h"

/* A run has four needs, and an approval can lapse while a later one is awaited. */
#define ASKS_MAX 8

struct admission {
    const struct order *order;
    const struct caller *caller;
    const struct verified *verified;
    json_t *request; /* the body for POST /v1/runs */
    struct admitted *out;
    const struct head_start *in_session;
};

static json_t *describe(const struct order *order, const struct outer_run *outer,
                        const struct verified *verified)
{
    json_t *request = json_object();
    if (order->command.count > 0)
        json_put(request, "command", json_from_strings(&order->command));
    json_put_optional(request, "shell", order->shell);
    json_put_optional(request, "repo",
                      verified->claims.repo ? verified->claims.repo : verified->repo);
    json_put_optional(request, "worktree", verified->worktree_name);
    json_put_optional(request, "directory",
                      order->kept_directory ? order->kept_directory : order->directory);
    json_put_optional(request, "session", order->session);
    json_put_optional(request, "opened_by", order->opened_by);
    json_put_optional(request, "backend", verified->backend->name);
    json_put_optional(request, "team", order->team);
    json_put_optional(request, "join", order->join);
    json_put_optional(request, "parent_run", outer ? outer->id : NULL);
    if (order->force)
        json_put(request, "force", json_true());
    project_put_rights(&verified->project, request);
    return request;
}

/* A command that is started from outside its worktree begins at the root. */
static const char *starting_directory(const struct order *order, const struct verified *verified)
{
    if (order->kept_directory)
        return order->kept_directory;
    struct error outside;
    CLEANUP(string_free) char *name = NULL;
    bool inside = order->directory &&
                  repository_worktree_at(verified->repo, order->directory, &name, &outside) == 0 &&
                  strcmp(name, verified->worktree_name) == 0;
    return inside ? order->directory : NULL;
}

static json_t *question_for(const struct admission *admission, const char *action,
                            const char *resource)
{
    static const char *const circumstances[] = {"repo", "worktree", "directory", "backend",
                                                "force"};
    const struct order *order = admission->order;
    json_t *question = json_object();
    json_put(question, "action", json_bytes(action));
    if (strcmp(action, "exec") == 0 && !order->shell)
        json_put(question, "command", json_from_strings(&order->command));
    else
        json_put(question, "resource", json_bytes(resource));
    json_put(question, "sandboxed", json_true());
    for (size_t i = 0; i < COUNT(circumstances); i++)
        json_object_set(question, circumstances[i],
                        json_object_get(admission->request, circumstances[i]));
    ask_set_timeout(question, order->ask.timeout_ms);
    return question;
}

static int await_answer(const struct caller *caller, struct client_ask *ask, struct error *err)
{
    CLEANUP(json_free) json_t *shown = json_incref(ask->approval);
    caller_show_ask(caller, shown);
    int result = ask_wait_unless(ask, &(struct pollfd){caller->front, POLLIN, 0}, 1, err);
    caller_end_ask(caller, ask->approval ? ask->approval : shown);
    if (result == 0 && ask->waiting)
        return error_set(err, ERR_NEEDS_APPROVAL, "interrupted while waiting for approval");
    return result;
}

/* On success the approval has been added to the request, which is to be sent again. */
static int obtain_approval(const struct admission *admission, const char *action,
                           const char *resource, struct error *err)
{
    const struct order *order = admission->order;
    json_t *request = admission->request;
    json_put(request, "directory", json_bytes(starting_directory(order, admission->verified)));
    CLEANUP(json_free) json_t *question = question_for(admission, action, resource);
    CLEANUP(ask_done)
    struct client_ask ask = {
        .client = admission->verified->client, .bearer = order->token, .keep = true};
    if (ask_begin(&ask, question, err) < 0)
        return -1;
    if (!ask.waiting)
        return 0;
    if (await_answer(admission->caller, &ask, err) < 0)
        return -1;
    if (!json_object_get(request, "approvals"))
        json_put(request, "approvals", json_array());
    json_array_append(json_object_get(request, "approvals"), json_object_get(ask.approval, "id"));
    return 0;
}

static void begin_early(void *context)
{
    /* A run that detaches and a session get other streams, and one that joins another network. */
    const struct admission *admission = context;
    const struct order *order = admission->order;
    if (order_enters_session(order))
        admission->in_session->begin(admission->in_session->context);
    if (order->session)
        return;
    if (!admission->out->spare && !order->detach && !order->join)
        admission->out->spare = spare_sandbox_start(admission->verified->backend, order->stdio);
    if (!admission->out->socket.path)
        early_socket_open(admission->verified->writ_home, &admission->out->socket);
}

int run_admit(const struct order *order, const struct outer_run *outer, const struct caller *caller,
              const struct verified *verified, const struct head_start *in_session,
              struct admitted *out, struct error *err)
{
    CLEANUP(json_free) json_t *request = describe(order, outer, verified);
    struct admission admission = {order, caller, verified, request, out, in_session};
    if (verified->project.withholds && !order->opened_by)
        caller_notice(caller, "%s", project_trust_notice(&verified->project));
    out->lease = lease_new(verified->client, order->token);
    out->lease->ask_s = order->ask.never_wait ? -1 : (order->ask.timeout_ms + 999) / 1000;
    for (int asks = 0; lease_admit(out->lease, request, begin_early, &admission, err) < 0; asks++) {
        in_session->drop(in_session->context);
        const json_t *problem = client_problem(verified->client);
        CLEANUP(string_free) char *action = json_to_bytes(json_object_get(problem, "action"));
        CLEANUP(string_free) char *resource = json_to_bytes(json_object_get(problem, "resource"));
        err->grantable = json_is_true(json_object_get(problem, "grantable"));
        if (!action || !resource)
            return -1;
        if (err->code != ERR_NEEDS_APPROVAL || order->ask.never_wait || asks == ASKS_MAX ||
            obtain_approval(&admission, action, resource, err) < 0) {
            denials_add(&out->denials, action, resource, err->message, err->grantable);
            return -1;
        }
    }
    if (out->lease->server_is_older && !order->opened_by)
        caller_notice(
            caller, "warning: the server is older than this `writ`, and so are its default rules\n"
                    "  restart it; for one that starts on demand, run: writ server stop");
    if (out->spare)
        spare_sandbox_move_aside(out->spare);
    return 0;
}

void admitted_done(struct admitted *admitted)
{
    spare_sandbox_free(&admitted->spare);
    early_socket_done(&admitted->socket);
    lease_free(&admitted->lease);
    denials_done(&admitted->denials);
}
