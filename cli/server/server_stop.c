#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/linux.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/verb.h"
#include "executor/lease/possession.h"

#define EXIT_TIMEOUT_MS 30000

static int await_exit(int64_t pid, struct error *err)
{
    CLEANUP(fd_close) int process = pid_open((pid_t)pid);
    if (process < 0)
        return errno == ESRCH ? 0 : error_errno(err, "the server is stopping; cannot wait for it");
    if (poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, EXIT_TIMEOUT_MS) != 1)
        return error_set(err, ERR_SYSTEM, "the server, process %" PRId64 ", has not exited yet",
                         pid);
    return 0;
}

/* Leaves *pid alone if nothing listens. */
static int stop(const struct arguments *arguments, int64_t *pid, struct error *err)
{
    CLEANUP(client_free) struct client *probe = NULL;
    if (client_open(possession_prove, &probe, err) < 0)
        return -1;
    if (client_destination(probe)->count > 1)
        return error_set(err, ERR_USAGE, "name the one to stop in WRIT_URL: %s", client_url(probe));
    if (client_connect(probe, err) < 0)
        return errno == ENOENT || errno == ECONNREFUSED ? 0 : -1;
    client_disconnect(probe);

    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *body = json_object();
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN_RUNNING, &session, err) < 0 ||
        session_post(&session, "/v1/server/stop", body, &reply, err) < 0 ||
        json_get_integer(reply, "pid", REQUIRED, 1, INT32_MAX, pid, err) < 0)
        return -1;
    client_disconnect(session.client);
    /* A process on another machine cannot be waited for. */
    return client_server(probe)->transport == TRANSPORT_TLS ? 0 : await_exit(*pid, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    int64_t pid = 0;
    if (stop(arguments, &pid, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *document = json_pack("{s:b}", "stopped", pid != 0);
    json_put(document, "pid", pid ? json_integer(pid) : json_null());
    if (!output_json(arguments, document))
        puts(pid ? "Stopped the server." : "No server is running.");
    return STATUS_DONE;
}

const struct verb verb_server_stop = {
    .name = "server stop",
    .summary = "Stop the server, and wait until it is gone",
    .details = "Tokens stay valid. Live runs freeze until a server is back.\n",
    .examples = "writ server stop\n",
    .host_only = true,
    .run = run,
};
