#include "executor/run/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "base/text.h"
#include "client/enclosing_run.h"
#include "executor/frontend/front.h"
#include "executor/gateway/gateway.h"
#include "executor/run/supervisor.h"

static bool has_gateway(void)
{
    const char *url = getenv("WRIT_URL");
    return url && strcmp(url, "unix:" GATEWAY_SERVER) == 0;
}

/* Inside a sandbox, the supervisor is started outside by that sandbox's gateway. */
static int reach_supervisor(int *channel, pid_t *child, struct error *err)
{
    if (has_gateway()) {
        *channel = unix_socket_connect(GATEWAY_EXECUTOR, err);
        return *channel < 0 ? -1 : 0;
    }
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(channel, &far_end, err) < 0)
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
    if (child > 0 && !result.goes_on)
        waitpid(child, NULL, 0);
    return announce(result);
}

int run_reach_log(const char *id, struct run_log *out, struct error *err)
{
    if (!has_gateway() && run_log_open(id, NULL, out, err) == 0)
        return 0;
    if (!has_gateway())
        return enclosing_run_exists()
                   ? error_set(err, ERR_UNSUPPORTED,
                               "inside a run, only a token that may delegate can reach other runs")
                   : -1;
    CLEANUP(fd_close) int channel = unix_socket_connect(GATEWAY_EXECUTOR, err);
    return channel < 0 ? -1 : run_log_fetch(channel, id, out, err);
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
