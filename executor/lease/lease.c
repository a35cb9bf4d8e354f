#include "executor/lease/lease.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/version.h"
#include "executor/lease/tables.h"

#define RETRY_MS 200
#define PATIENCE_MIN_MS 1000
#define SURELY_HEARD_MS 1000

/* A call may take a whole lease, and this much more. */
#define GRACE_MS 2000

static const struct {
    const char *state;
    enum outcome outcome;
} endings[] = {
    {"expired", OUTCOME_EXPIRED},
    {"killed", OUTCOME_KILLED},
    {"denied", OUTCOME_POLICY_CHANGED},
};

static void end(struct lease *lease, enum outcome outcome, const char *reason)
{
    if (lease->over)
        return;
    lease->over = true;
    lease->outcome = outcome;
    lease->reason = xstrdup(reason);
}

static void drop_grant(struct lease *lease)
{
    if (lease->grant != lease->first_grant)
        grant_free(&lease->grant);
    lease->grant = NULL;
    json_free(&lease->grant_json);
}

static int take_terms(struct lease *lease, const json_t *reply, struct error *err)
{
    int64_t version = 0;
    struct grant *grant = NULL;
    if (json_get_integer(reply, "version", REQUIRED, 0, INT64_MAX, &version, err) < 0 ||
        json_get_integer(reply, "expires_at", REQUIRED, 0, INT64_MAX / 2000, &lease->expires_s,
                         err) < 0)
        return error_wrap(err, "the server's reply");
    if (lease->grant && version == lease->version)
        return 0;
    if (tables_read_grant(json_object_get(reply, "grant"), &grant, err) < 0)
        return error_wrap(err, "the server's grant");
    drop_grant(lease);
    lease->grant = grant;
    lease->grant_json = json_incref(json_object_get(reply, "grant"));
    if (!lease->first_grant)
        lease->first_grant = grant;
    lease->version = version;
    return 0;
}

/* Any state but "live" ends the run, and so does a reply that cannot be understood. */
static void take_news(struct lease *lease, const json_t *reply)
{
    const char *state = json_peek_text(reply, "state");
    struct error err;
    if (strcmp(state, "live") == 0) {
        json_decref(lease->held);
        lease->held = json_incref(json_object_get(reply, "held"));
        if (take_terms(lease, reply, &err) < 0)
            end(lease, OUTCOME_POLICY_CHANGED, err.message);
        return;
    }
    CLEANUP(string_free) char *reason = json_to_bytes(json_object_get(reply, "reason"));
    enum outcome outcome = OUTCOME_REVOKED;
    for (size_t i = 0; i < COUNT(endings); i++)
        if (strcmp(state, endings[i].state) == 0)
            outcome = endings[i].outcome;
    end(lease, outcome, reason ? reason : state);
}

struct lease *lease_new(struct client *client, const char *token)
{
    struct lease *lease = xmalloc(sizeof(*lease));
    *lease = (struct lease){.token = token, .client = client};
    return lease;
}

int lease_admit(struct lease *lease, const json_t *request, void (*meanwhile)(void *context),
                void *context, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    CLEANUP(string_free) char *known_tables = tables_list();
    struct client_request call = {"POST",
                                  "/v1/runs",
                                  .bearer = lease->token,
                                  .body = request,
                                  .known_tables = known_tables,
                                  .meanwhile = meanwhile,
                                  .context = context};
    if (client_call(lease->client, &call, &reply, err) < 0)
        return -1;

    int64_t length_s = 0;
    if (json_get_text(reply, "id", REQUIRED, &lease->run, err) < 0 ||
        json_get_text(reply, "lease", REQUIRED, &lease->secret, err) < 0 ||
        json_get_integer(reply, "lease_seconds", REQUIRED, 1, 86400, &length_s, err) < 0)
        return error_wrap(err, "the server's reply");
    /* It becomes part of file names. */
    if (!lease->run[0] || lease->run[strspn(lease->run, "0123456789abcdef")] != '\0')
        return error_set(err, ERR_INTERNAL, "the server's run id is not hexadecimal");
    lease->server_is_older = strverscmp(json_peek_text(reply, "server_version"), WRIT_VERSION) < 0;
    lease->git_remotes = json_incref(json_object_get(reply, "git_remotes"));
    lease->length_ms = length_s * 1000;
    lease->heard_ms = clock_steady_ms();
    lease->watcher = client_clone(lease->client);
    return take_terms(lease, reply, err);
}

static char *route(const struct lease *lease, const char *verb)
{
    return xasprintf("/v1/runs/%s/%s", lease->run, verb);
}

static json_t *question(const struct lease *lease, bool wait)
{
    return json_pack("{s:I, s:b}", "version", (json_int_t)lease->version, "wait", wait);
}

/* One of several servers is given up early enough for another to answer before the run freezes. */
static int patience_ms(const struct lease *lease, bool wait)
{
    if (client_destination(lease->watcher)->count == 1)
        return (int)lease->length_ms;
    return (int)((wait ? lease->length_ms / 3 : 0) + MAX(lease->length_ms / 6, PATIENCE_MIN_MS));
}

static void ask(struct lease *lease)
{
    int64_t now_ms = clock_steady_ms();
    bool was_dialing = lease->stage == LEASE_DIALING;
    lease->stage = LEASE_RESTING;
    if (!client_get_ready(lease->watcher, patience_ms(lease, false))) {
        if (client_fd(lease->watcher) >= 0)
            lease->stage = LEASE_DIALING;
        if (!was_dialing)
            lease->asked_ms = clock_steady_ms();
        lease->due_ms = lease->asked_ms +
                        (lease->stage == LEASE_DIALING ? patience_ms(lease, false) : RETRY_MS);
        return;
    }

    /* A lease that has run low is renewed at once, not at the end of a wait. */
    bool wait = now_ms - lease->heard_ms < lease->length_ms / 3;
    CLEANUP(json_free) json_t *body = question(lease, wait);
    CLEANUP(string_free) char *path = route(lease, "lease");
    struct client_request call = {"POST", path, .bearer = lease->secret, .body = body,
                                  .timeout_ms = lease_timeout_ms(lease)};
    struct error unreachable;
    if (client_send(lease->watcher, &call, &unreachable) == 0)
        lease->stage = LEASE_ASKING;
    lease->asked_ms = now_ms;
    lease->due_ms = now_ms + (lease->stage == LEASE_ASKING ? patience_ms(lease, wait) : RETRY_MS);
}

/* False if the server was not really there. */
static bool hear(struct lease *lease)
{
    CLEANUP(json_free) json_t *reply = NULL;
    struct error err;
    if (client_receive(lease->watcher, &reply, &err) < 0) {
        if (err.code != ERR_UNREACHABLE && err.code != ERR_SYSTEM && err.code != ERR_INTERNAL)
            end(lease, OUTCOME_REVOKED, err.message);
        return false;
    }
    /* The reply may have lain here while this process was stopped. */
    int64_t now_ms = clock_steady_ms();
    int64_t latest_ms = lease->asked_ms + lease->length_ms / 3;
    lease->heard_ms = now_ms < latest_ms ? now_ms : latest_ms;
    take_news(lease, reply);
    return true;
}

int64_t lease_keep(struct lease *lease)
{
    int fd = lease_fd(lease);
    bool stirred = fd >= 0 && poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
    if (lease->stage == LEASE_ASKING && stirred) {
        lease->stage = LEASE_RESTING;
        stirred = hear(lease);
        lease->due_ms = lease->asked_ms + RETRY_MS;
    }
    bool due = clock_steady_ms() >= lease->due_ms;
    if (lease->stage == LEASE_ASKING && due)
        client_move_on(lease->watcher);
    if (!lease->over && (stirred || due))
        ask(lease);
    return lease->due_ms;
}

bool lease_await(struct lease *lease, int fd, int unless, int timeout_ms)
{
    int64_t end_ms = timeout_ms < 0 ? INT64_MAX : clock_steady_ms() + timeout_ms;
    struct pollfd sources[] = {{fd, POLLIN, 0}, {unless, POLLIN, 0}, {-1, POLLIN, 0}};
    while (!sources[0].revents && clock_steady_ms() < end_ms) {
        int64_t due_ms = lease_keep(lease);
        if (lease->over || sources[1].revents)
            return false;
        sources[2].fd = lease_fd(lease);
        poll(sources, COUNT(sources), clock_timeout_ms(MIN(due_ms, end_ms)));
    }
    return true;
}

bool lease_has_reached(const struct lease *lease, int64_t version, int64_t since_ms)
{
    return lease->version >= version || lease->heard_ms >= since_ms + SURELY_HEARD_MS;
}

int lease_fd(const struct lease *lease)
{
    return lease->stage == LEASE_RESTING ? -1 : client_fd(lease->watcher);
}

int lease_timeout_ms(const struct lease *lease)
{
    return (int)lease->length_ms + GRACE_MS;
}

int lease_call(struct lease *lease, const char *verb, const json_t *body, json_t **out,
               struct error *err)
{
    CLEANUP(string_free) char *path = route(lease, verb);
    struct client_request call = {"POST", path, .bearer = lease->secret, .body = body,
                                  .timeout_ms = lease_timeout_ms(lease)};
    return client_call(lease->client, &call, out, err);
}

int lease_post(struct lease *lease, const char *verb, const json_t *body)
{
    if (client_destination(lease->client)->count > 1 ||
        client_server(lease->client)->transport != TRANSPORT_UNIX)
        return -1;
    CLEANUP(string_free) char *path = route(lease, verb);
    struct client_request call = {"POST", path, .bearer = lease->secret, .body = body,
                                  .timeout_ms = lease_timeout_ms(lease)};
    struct error ignored;
    return client_send(lease->client, &call, &ignored) < 0 ? -1 : client_fd(lease->client);
}

int lease_connect_confined(struct lease *lease, struct error *err)
{
    CLEANUP(json_free) json_t *body = json_object();
    if (lease->ask_s != 0 && !lease->server_is_older)
        json_put(body, "ask_seconds", json_integer(lease->ask_s));
    CLEANUP(string_free) char *path = route(lease, "confine");
    struct client_request call = {"POST", path, .bearer = lease->secret, .body = body,
                                  .run_token = lease->token};
    client_disconnect(lease->client);
    return client_call(lease->client, &call, NULL, err) < 0 ? -1 : client_fd(lease->client);
}

int lease_refresh(struct lease *lease, struct error *err)
{
    CLEANUP(json_free) json_t *body = question(lease, false);
    CLEANUP(json_free) json_t *reply = NULL;
    if (lease_call(lease, "lease", body, &reply, err) < 0)
        return -1;
    take_news(lease, reply);
    return lease->over ? error_set(err, ERR_REVOKED, "%s", lease->reason) : 0;
}

void lease_leave_connections(struct lease *lease)
{
    client_disconnect(lease->client);
    client_disconnect(lease->watcher);
    lease->stage = LEASE_RESTING;
}

void lease_free(struct lease **lease)
{
    if (!*lease)
        return;
    client_free(&(*lease)->watcher);
    free((*lease)->run);
    secret_free(&(*lease)->secret);
    drop_grant(*lease);
    grant_free(&(*lease)->first_grant);
    json_decref((*lease)->git_remotes);
    strings_done(&(*lease)->approved);
    json_decref((*lease)->held);
    free((*lease)->reason);
    free(TAKE(*lease));
}
