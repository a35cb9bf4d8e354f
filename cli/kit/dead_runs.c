#include "cli/kit/dead_runs.h"

#include <string.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/system/unix_socket.h"
#include "executor/gateway/inquiries.h"

/* Machines that share a server may share a home too, where each finds the others' sockets dead. */
static bool is_dead(const struct session *session, const char *writ_home, const json_t *run)
{
    CLEANUP(string_free) char *socket = inquiries_path(writ_home, json_peek_text(run, "id"));
    return (client_server(session->client)->transport == TRANSPORT_UNIX ||
            strcmp(json_peek_text(run, "state"), "silent") == 0) &&
           unix_socket_is_abandoned(socket);
}

bool dead_runs_close(struct session *session, json_t *runs)
{
    struct error ignored;
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_writ(&writ_home, &ignored) < 0)
        return false;
    CLEANUP(json_free) json_t *body = json_pack("{s:b}", "lost", true);
    size_t count = json_array_size(runs);
    for (size_t i = count; i-- > 0;) {
        const json_t *run = json_array_get(runs, i);
        CLEANUP(string_free) char *path = xconcat("/v1/runs/", json_peek_text(run, "id"), "/kill");
        if (is_dead(session, writ_home, run) &&
            session_post(session, path, body, NULL, &ignored) == 0)
            json_array_remove(runs, i);
    }
    return json_array_size(runs) < count;
}

bool dead_runs_close_all(struct session *session)
{
    struct error ignored;
    CLEANUP(json_free) json_t *reply = NULL;
    return session_get(session, "/v1/runs", &reply, &ignored) == 0 &&
           dead_runs_close(session, json_object_get(reply, "runs"));
}
