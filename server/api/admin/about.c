/* The server and the bearer. */
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/version.h"
#include "policy/decide/grant.h"
#include "server/api/routes.h"
#include "server/state/token_object.h"

int about_health(struct call *call, struct error *err)
{
    (void)err;
    call_put(call, "status", json_bytes("ok"));
    return 0;
}

int about_keys(struct call *call, struct error *err)
{
    (void)err;
    call->reply = keyring_to_jwks(call->server->identity.keyring);
    return 0;
}

int about_bearer(struct call *call, struct error *err)
{
    (void)err;
    token_object_begin(&call->reply_text, call->bearer, call->now_s, NULL);
    buf_add_char(&call->reply_text, '}');
    return 0;
}

int about_grant(struct call *call, struct error *err)
{
    struct chain chain;
    token_entry_chain(call->bearer, &chain);
    CLEANUP(string_free) char *named = json_to_bytes(json_object_get(call->query, "repo"));
    CLEANUP(string_free) char *repo = NULL;
    CLEANUP(rights_done) struct rights project = {0};
    if (call_settle_repo(chain.repo, named, &repo, err) < 0 ||
        call_project(call, &project, err) < 0)
        return -1;
    chain.project = &project;
    chain.repo = repo;
    const char *known_tables = http_header(call->exchange, GRANT_KNOWN_TABLES);
    call_put(call, "grant", grant_to_json_with(&chain, call->server->state.policy, known_tables));
    return 0;
}

struct live_count {
    int64_t now_s;
    json_int_t count;
};

static bool count_if_live(void *context, const struct token_entry *entry)
{
    struct live_count *live = context;
    live->count += token_entry_state(entry, live->now_s) == TOKEN_LIVE;
    return true;
}

int about_server(struct call *call, struct lookup lookup, struct error *err)
{
    (void)lookup;
    (void)err;
    struct server *server = call->server;
    struct state *state = &server->state;
    struct live_count live = {.now_s = call->now_s};
    state_scan_tokens(state, 0, count_if_live, &live);

    READING(state);
    call_put(call, "version", json_bytes(WRIT_VERSION));
    call_put(call, "issuer", json_bytes(server->identity.keyring->issuer));
    call_put(call, "pid", json_integer(getpid()));
    call_put(call, "started_at", json_integer(server->started_s));
    pthread_mutex_lock(&server->urls_mutex);
    call_put(call, "listen", json_from_strings(&server->urls));
    pthread_mutex_unlock(&server->urls_mutex);
    call_put(call, "policy_version", json_integer(policy_version(state->policy)));
    call_put(call, "managed_policy", json_bytes(call->server->managed_path));
    call_put(call, "confinement", confinement_to_json(server->confinement));
    call_put(call, "live_tokens", json_integer(live.count));
    call_put(call, "loaded_tokens", json_integer((json_int_t)state->tokens.count));
    call_put(call, "live_runs", json_integer((json_int_t)state->run_count));
    return 0;
}

static bool begin_to_stop(struct call *call, bool last)
{
    (void)call;
    (void)last;
    kill(getpid(), SIGTERM);
    return true;
}

int about_stop(struct call *call, struct error *err)
{
    (void)err;
    call_put(call, "pid", json_integer(getpid()));
    call_wait(call, begin_to_stop, 0); /* a stopping server still sends a reply that was held */
    return 0;
}
