#include "client/client.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "client/connection.h"

#define DEFAULT_TIMEOUT_MS 30000

/* How long one of several servers may take to show that it is well, in the first round. */
#define PROBE_TIMEOUT_MS 2000

/* One that answered this recently is taken to be well. */
#define FRESH_MS 1000

struct client {
    struct destination destination;
    client_prover *prove;
    size_t current;
    struct connection connection;
    int64_t fresh_until_ms;
    int64_t deadline_ms;
    json_t *problem;
};

/* The POST routes where a second request changes nothing that the first did not. */
static const char *const idempotent_routes[] = {
    "/v1/check",        "/v1/receipts/lookup", "/v1/tokens/*/revoke", "/v1/runs/*/kill",
    "/v1/runs/*/lease", "/v1/runs/*/confine",  "/v1/runs/*/finish",
};

struct client *client_new(const struct destination *destination, client_prover *prove)
{
    struct client *client = xcalloc(1, sizeof(*client));
    client->connection.fd = -1;
    client->prove = prove;
    destination_copy(destination, &client->destination);
    return client;
}

int client_open(client_prover *prove, struct client **out, struct error *err)
{
    CLEANUP(destination_done) struct destination destination = {0};
    if (destination_load(NULL, NULL, &destination, err) < 0)
        return -1;
    *out = client_new(&destination, prove);
    return 0;
}

struct client *client_clone(const struct client *client)
{
    struct client *clone = client_new(&client->destination, client->prove);
    clone->current = client->current;
    return clone;
}

void client_redirect(struct client *client, const struct destination *destination)
{
    client_disconnect(client);
    destination_done(&client->destination);
    destination_copy(destination, &client->destination);
    client->current = 0;
}

void client_free(struct client **client)
{
    if (!*client)
        return;
    client_disconnect(*client);
    destination_done(&(*client)->destination);
    json_decref((*client)->problem);
    free(TAKE(*client));
}

const struct destination *client_destination(const struct client *client)
{
    return &client->destination;
}

const char *client_url(const struct client *client)
{
    return client->destination.urls;
}

const struct address *client_server(const struct client *client)
{
    return &client->destination.servers[client->current];
}

const json_t *client_problem(const struct client *client)
{
    return client->problem;
}

int client_fd(const struct client *client)
{
    return client->connection.fd;
}

void client_disconnect(struct client *client)
{
    connection_close(&client->connection);
}

void client_move_on(struct client *client)
{
    client_disconnect(client);
    client->current = (client->current + 1) % client->destination.count;
}

static bool has_several(const struct client *client)
{
    return client->destination.count > 1;
}

static int begin(struct client *client, int64_t deadline_ms, struct error *err)
{
    client->fresh_until_ms = 0;
    return connection_begin(&client->connection, client_server(client),
                            client->destination.authorities, deadline_ms, err);
}

/* A server that hangs, or has lost its database, is found out before it is trusted with a write. */
static int probe(struct client *client, int64_t deadline_ms, struct error *err)
{
    struct client_request request = {.method = "GET", .path = "/healthz"};
    CLEANUP(json_free) json_t *reply = NULL;
    if (connection_send(&client->connection, &request, deadline_ms, err) < 0)
        return -1;
    if (connection_receive(&client->connection, deadline_ms, &reply, &reply, err) == 0)
        return 0;
    return reply ? error_wrap(err, "%s", client_server(client)->url) : -1;
}

static int open_unless_idle(struct client *client, int64_t deadline_ms, struct error *err)
{
    if (connection_is_idle(&client->connection))
        return 0;
    return begin(client, deadline_ms, err) < 0 ? -1 : connection_await(&client->connection, err);
}

static int connect_current(struct client *client, int64_t deadline_ms, struct error *err)
{
    if (open_unless_idle(client, deadline_ms, err) < 0)
        return -1;
    if (!has_several(client) || clock_steady_ms() < client->fresh_until_ms)
        return 0;
    if (probe(client, deadline_ms, err) < 0 || open_unless_idle(client, deadline_ms, err) < 0)
        return -1;
    client->fresh_until_ms = clock_steady_ms() + FRESH_MS;
    return 0;
}

/* Tries each server once. *slow tells whether more patience might have helped. */
static int connect_round(struct client *client, int patience_ms, int64_t deadline_ms, bool *slow,
                         struct error *err)
{
    CLEANUP(buf_done) struct buf faults = {0};
    for (size_t left = client->destination.count; left > 0; left--) {
        int share_ms = clock_timeout_ms(deadline_ms) / (int)left;
        int64_t given_up_ms = clock_steady_ms() + MIN(share_ms, patience_ms);
        if (connect_current(client, given_up_ms, err) == 0)
            return 0;
        *slow |= clock_timeout_ms(given_up_ms) == 0;
        buf_printf(&faults, "\n  %.*s", (int)strcspn(err->message, "\n"), err->message);
        client_move_on(client);
    }
    errno = EHOSTUNREACH;
    return error_set(err, ERR_UNREACHABLE, "none of the servers can be used:%s", buf_text(&faults));
}

static int connect_by(struct client *client, int64_t deadline_ms, struct error *err)
{
    if (!has_several(client))
        return connect_current(client, deadline_ms, err);
    bool slow = false;
    if (connect_round(client, PROBE_TIMEOUT_MS, deadline_ms, &slow, err) == 0)
        return 0;
    return slow ? connect_round(client, DEFAULT_TIMEOUT_MS, deadline_ms, &slow, err) : -1;
}

int client_connect(struct client *client, struct error *err)
{
    return connect_by(client, clock_steady_ms() + DEFAULT_TIMEOUT_MS, err);
}

bool client_get_ready(struct client *client, int timeout_ms)
{
    struct connection *connection = &client->connection;
    struct error ignored;
    bool failed = !connection->opening && !connection_is_idle(connection) &&
                  begin(client, clock_steady_ms() + timeout_ms, &ignored) < 0;
    if (!failed && !connection_has_settled(connection))
        return false;
    if (failed || connection_await(connection, &ignored) < 0) {
        client_move_on(client);
        return false;
    }
    client->fresh_until_ms = clock_steady_ms() + FRESH_MS;
    return true;
}

static int prepare(struct client *client, const struct client_request *request, struct error *err)
{
    json_free(&client->problem);
    client->deadline_ms =
        clock_steady_ms() + (request->timeout_ms > 0 ? request->timeout_ms : DEFAULT_TIMEOUT_MS);
    return connection_check(request, err);
}

static int transmit(struct client *client, const struct client_request *request, struct error *err)
{
    CLEANUP(string_free) char *proof = NULL;
    struct client_request proven = *request;
    int result = client->prove(&client->connection, request, client->deadline_ms, &proof, err);
    proven.proof = proof;
    if (result == 0 && connection_send(&client->connection, &proven, client->deadline_ms, err) == 0)
        return 0;
    client_move_on(client);
    return -1;
}

int client_send(struct client *client, const struct client_request *request, struct error *err)
{
    if (prepare(client, request, err) < 0 || connect_by(client, client->deadline_ms, err) < 0)
        return -1;
    return transmit(client, request, err);
}

int client_receive(struct client *client, json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *reply = NULL;
    json_free(&client->problem);
    int result =
        connection_receive(&client->connection, client->deadline_ms, &reply, &client->problem, err);
    client->fresh_until_ms = clock_steady_ms() + FRESH_MS;
    if (result < 0 && err->code == ERR_UNREACHABLE)
        client_move_on(client);
    if (result == 0 && out)
        *out = TAKE(reply);
    return result;
}

static bool is_post_to(const struct client_request *request, const char *route)
{
    return strcmp(request->method, "POST") == 0 && fnmatch(route, request->path, FNM_PATHNAME) == 0;
}

static bool may_repeat(const struct client_request *request)
{
    for (size_t i = 0; i < COUNT(idempotent_routes); i++)
        if (is_post_to(request, idempotent_routes[i]))
            return true;
    return request->idempotency_key || strcmp(request->method, "GET") == 0;
}

/* False if the server wants a longer pause than the caller has time for. */
static bool sit_out_limit(const struct client *client)
{
    int64_t pause_s = json_integer_value(json_object_get(client->problem, "retry_after"));
    if (pause_s < 1 || pause_s >= clock_timeout_ms(client->deadline_ms) / 1000)
        return false;
    poll(NULL, 0, (int)pause_s * 1000);
    return true;
}

static char *new_idempotency_key(void)
{
    uint64_t random[2];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        abort();
    return xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
}

int client_call(struct client *client, const struct client_request *request, json_t **out,
                struct error *err)
{
    struct client_request sent = *request;
    CLEANUP(string_free) char *key = NULL;
    if (has_several(client) && !sent.idempotency_key && is_post_to(request, "/v1/tokens")) {
        key = new_idempotency_key();
        sent.idempotency_key = key;
    }
    if (prepare(client, &sent, err) < 0)
        return -1;

    for (size_t left = client->destination.count;
         connect_by(client, client->deadline_ms, err) == 0;) {
        bool is_sent = transmit(client, &sent, err) == 0;
        if (is_sent && sent.meanwhile)
            sent.meanwhile(sent.context);
        if (is_sent && client_receive(client, out, err) == 0)
            return 0;
        if (err->code == ERR_RATE_LIMITED && sit_out_limit(client))
            continue;
        if (err->code != ERR_UNREACHABLE || --left == 0)
            break;
        if (!may_repeat(&sent))
            return error_set(err, ERR_UNREACHABLE,
                             "%s\n  the request may have taken effect, so no other server was "
                             "asked",
                             err->message);
        if (clock_timeout_ms(client->deadline_ms) == 0)
            break;
    }
    return -1;
}
