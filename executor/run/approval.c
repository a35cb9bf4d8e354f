#include "executor/run/approval.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "client/ask.h"
#include "git/repo/repository.h"

/* A server that has not replied by then has stalled, and the next step gives up on the call. */
#define OVERDUE_MS 30000

/* A command that is started from outside its worktree begins at the root. */
static const char *starting_directory(const struct run *run)
{
    struct error outside;
    CLEANUP(string_free) char *name = NULL;
    const char *directory = run->order.directory;
    bool inside = directory && repository_worktree_at(run->repo, directory, &name, &outside) == 0 &&
                  strcmp(name, run->worktree_name) == 0;
    return inside ? directory : NULL;
}

static json_t *question_for(const struct run *run, const json_t *request, const char *action,
                            const char *resource)
{
    static const char *const circumstances[] = {"repo", "worktree", "directory", "backend",
                                                "force"};
    json_t *question = json_object();
    json_put(question, "action", json_bytes(action));
    if (strcmp(action, "exec") == 0 && !run->order.shell)
        json_put(question, "command", json_from_strings(&run->order.command));
    else
        json_put(question, "resource", json_bytes(resource));
    json_put(question, "sandboxed", json_true());
    for (size_t i = 0; i < COUNT(circumstances); i++)
        json_object_set(question, circumstances[i], json_object_get(request, circumstances[i]));
    if (run->order.ask_timeout_ms > 0)
        json_put(question, "ttl_seconds", json_integer((run->order.ask_timeout_ms + 999) / 1000));
    return question;
}

/* Before the command starts, the front speaks only to end the run. */
static int await_answer(const struct run *run, struct ask *ask, struct error *err)
{
    while (ask->waiting) {
        struct pollfd sources[] = {{run->front, POLLIN, 0}, {client_fd(ask->client), POLLIN, 0}};
        int ready = poll(sources, COUNT(sources), sources[1].fd < 0 ? ASK_RETRY_MS : OVERDUE_MS);
        if (ready < 0 && errno != EINTR)
            return error_errno(err, "cannot wait for the approval");
        if (sources[0].revents)
            return error_set(err, ERR_NEEDS_APPROVAL, "interrupted while waiting for approval");
        if (ready >= 0 && ask_step(ask, err) < 0)
            return -1;
    }
    return 0;
}

int approval_obtain(struct run *run, json_t *request, const char *action, const char *resource,
                    struct error *err)
{
    json_put(request, "directory", json_bytes(starting_directory(run)));
    CLEANUP(json_free) json_t *question = question_for(run, request, action, resource);
    CLEANUP(ask_done)
    struct ask ask = {.client = run->lease.client, .bearer = run->order.token, .keep = true};
    if (ask_begin(&ask, question, err) < 0)
        return -1;
    if (!ask.waiting)
        return 0;

    channel_send(run->front, "asking", json_pack("{s:O}", "approval", ask.approval));
    int result = await_answer(run, &ask, err);
    channel_send(run->front, "answered", json_pack("{s:O?}", "approval", ask.approval));
    if (result < 0)
        return -1;
    if (!json_object_get(request, "approvals"))
        json_put(request, "approvals", json_array());
    json_array_append(json_object_get(request, "approvals"), json_object_get(ask.approval, "id"));
    return 0;
}
