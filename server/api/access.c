#include "server/api/access.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/home.h"
#include "server/api/routes.h"
#include "server/copy.h"

#define SCHEME "Bearer "

static int read_credential(const struct call *call, struct span *out, struct error *err)
{
    const char *header = http_header(call->exchange, "Authorization");
    if (header && strncasecmp(header, SCHEME, strlen(SCHEME)) == 0)
        *out = span_trim(span_of(header + strlen(SCHEME)));
    if (out->len == 0 && call->route->relays)
        *out = relay_credential(call);
    if (out->len == 0)
        return error_set(err, ERR_NO_TOKEN, "no token; send \"Authorization: Bearer TOKEN\"");
    return 0;
}

static int identify_lease(const struct call *call, struct span text, struct error *err)
{
    if (http_label(call->exchange))
        return error_set(err, ERR_DENIED, "a connection from inside a sandbox takes no lease");
    if (!identity_lease_matches(&call->server->identity, call->id, text))
        return error_set(err, ERR_BAD_SIGNATURE,
                         "that is not this run's lease; send the one that admission gave");
    return 0;
}

static int identify_token(struct call *call, struct span text, struct error *err)
{
    /* The server signed the newest copy itself, so its digest is proof enough. */
    CLEANUP(string_free) char *digest = record_digest(text);
    const struct entry *known = table_find(&call->server->state.tokens_by_digest, digest);
    if (known) {
        call->token = xstrdup(known->row.id);
        call->actor = xstrdup(known->row.actor);
        return 0;
    }
    CLEANUP(claims_done) struct claims claims = {0};
    if (copy_verify(call->server, text, &claims, err) < 0)
        return -1;
    call->token = TAKE(claims.id);
    call->actor = TAKE(claims.actor);
    return 0;
}

int access_identify(struct call *call, struct error *err)
{
    struct span text = {0};
    if (call->route->access == ACCESS_PUBLIC)
        return 0;
    if (read_credential(call, &text, err) < 0)
        return -1;
    if (call->route->access == ACCESS_LEASE)
        return identify_lease(call, text, err);
    return identify_token(call, text, err);
}

int access_authorize(struct call *call, struct error *err)
{
    enum access access = call->route->access;
    call->now_s = clock_now_s();
    call->bearer = NULL;
    if (access == ACCESS_PUBLIC || access == ACCESS_LEASE)
        return 0;

    struct entry *bearer = NULL;
    if (state_live_token(&call->server->state, call->token, call->now_s, &bearer, err) < 0)
        return -1;
    const char *confined_to = http_label(call->exchange);
    if (confined_to && !entry_within(bearer, confined_to))
        return error_set(err, ERR_DENIED,
                         "a connection from inside a sandbox takes only the run's token (%s) and "
                         "its descendants",
                         confined_to);
    call->bearer = bearer;

    if (access == ACCESS_TOKEN)
        return 0;
    if (access == ACCESS_ADMIN)
        return call_require(call, ACTION_ADMIN, call->route->right, err);
    if (!bearer->record->admin)
        return error_set(err, ERR_DENIED, "only $WRIT_HOME/" HOME_ADMIN_TOKEN " may do this");
    return 0;
}
