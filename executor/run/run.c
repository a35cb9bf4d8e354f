#include "executor/run/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "client/enclosing_run.h"
#include "executor/frontend/front.h"
#include "executor/gateway/gateway.h"
#include "executor/run/supervisor.h"

/* Inside a sandbox, the supervisor is started outside by that sandbox's gateway. */
static int reach_supervisor(int *channel, pid_t *child, struct error *err)
{
    const char *url = getenv("WRIT_URL");
    if (url && strcmp(url, "unix:" GATEWAY_SERVER) == 0) {
        *channel = unix_socket_connect(GATEWAY_EXECUTOR, err);
        return *channel < 0 ? -1 : 0;
    }
    CLEANUP(fd_close) int far_end = -1;
    if (channel_open(channel, &far_end, err) < 0)
        return -1;
    *child = supervisor_spawn(far_end, NULL, err);
    return *child < 0 ? -1 : 0;
}

static struct run_result announce(struct run_result result)
{
    if (result.ending.message)
        text_print(stderr, "writ: %s\n", result.ending.message);
    return result;
}

struct run_result run_execute(const struct run_options *options, const struct approver *approver)
{
    CLEANUP(fd_close) int channel = -1;
    pid_t child = 0;
    struct error err;
    if (reach_supervisor(&channel, &child, &err) < 0 || order_send(channel, options, &err) < 0)
        return run_abandon(&err);
    /* The terminal inside another run is its command's, and no person's. */
    bool nested = child == 0 || enclosing_run_exists();
    struct run_result result;
    if (front_serve(channel, nested ? NULL : approver, &result, &err) < 0)
        return run_abandon(&err);
    if (child > 0 && !options->detach)
        waitpid(child, NULL, 0);
    return announce(result);
}

struct run_result run_abandon(const struct error *cause)
{
    CLEANUP(ending_done) struct ending ending = ending_of_failure(cause);
    return announce(run_result_of(&(struct report){.ending = ending}));
}

struct run_result run_abandon_not_found(const struct error *cause)
{
    CLEANUP(ending_done) struct ending ending = ending_new(OUTCOME_NOT_FOUND, cause->message);
    return announce(run_result_of(&(struct report){.ending = ending}));
}
