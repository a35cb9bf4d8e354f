#include "cli/kit/own_run.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "client/enclosing_run.h"
#include "tokens/token.h"

int own_run_send(const char *type, const json_t *body, const char *token_id, json_t **reply,
                 struct error *err)
{
    CLEANUP(string_free) char *socket = enclosing_run_socket();
    if (!socket)
        return error_set(err, ERR_UNREACHABLE,
                         "this is inside a run, whose supervisor cannot be found\n"
                         "  keep $" ENCLOSING_RUN_VARIABLE
                         " set, or use the `writ` in the run's PATH");
    CLEANUP(fd_close) int channel = unix_socket_connect(socket, err);
    if (channel < 0)
        return error_set(err, ERR_UNREACHABLE, "the run's supervisor does not answer: %s",
                         err->message);
    json_t *question = body ? json_deep_copy(body) : json_object();
    json_put(question, "token", json_bytes(token_id));
    channel_send(channel, type, question);
    CLEANUP(message_done) struct message message = {0};
    if (channel_receive(channel, &message, err) < 0)
        return -1;
    *reply = json_incref(json_object_get(message.body, "reply"));
    return 0;
}

int own_run_inquire(const struct arguments *arguments, const char *type, const json_t *body,
                    json_t **reply, struct error *err)
{
    if (arguments_have(arguments, "--token-file") || !enclosing_run_exists())
        return 0;
    const char *token = getenv("WRIT_TOKEN");
    CLEANUP(claims_done) struct claims claims = {0};
    struct error not_a_token;
    if (token && token_peek(span_trim(span_of(token)), &claims, &not_a_token) < 0)
        return 0;
    return own_run_send(type, body, claims.id, reply, err);
}

int own_run_refuse(const char *what, struct error *err)
{
    return error_set(err, ERR_UNSUPPORTED,
                     "%s\n  inside a run, `writ whoami`, `writ check` and `writ ask` speak for the "
                     "run's own token",
                     what);
}
