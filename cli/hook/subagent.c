#include "cli/hook/subagent.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/token/wallet.h"
#include "tokens/token.h"

#define LONGEST_TTL_S (366L * 24 * 60 * 60) /* the server cuts it to the parent's */

/* Holds the lock of the wallet, since one sub-agent's calls may come at the same time. */
static int find_file(const struct hook_caller *caller, const json_t *event, char **path, int *lock,
                     struct error *err)
{
    const char *id = agent_text(event, "agent_id");
    if (!id || !id[0])
        return error_set(err, ERR_USAGE, "the hook's input has no usable agent_id");
    CLEANUP(string_free)
    char *key = xasprintf("%s\n%s\n%s", caller->claims.id, json_peek_text(event, "session_id"), id);
    unsigned char digest[crypto_hash_sha256_BYTES];
    char name[2 * sizeof(digest) + 1];
    crypto_hash_sha256(digest, (const unsigned char *)key, strlen(key));
    if (wallet_path(sodium_bin2hex(name, sizeof(name), digest, sizeof(digest)), path, err) < 0)
        return -1;

    CLEANUP(string_free) char *directory = path_parent(*path);
    *lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0 || flock(*lock, LOCK_EX) < 0)
        return error_errno(err, "cannot lock %s", directory);
    return 0;
}

static json_t *passed_on(const json_t *rights)
{
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(rights); i++) {
        const char *right = json_string_value(json_array_get(rights, i));
        if (right && !text_starts_with(right, "admin:") && !text_starts_with(right, "force:") &&
            !text_starts_with(right, "delegate:"))
            json_array_append(kept, json_array_get(rights, i));
    }
    return kept;
}

static int mint(struct hook_caller *caller, const char *actor, char **out, struct error *err)
{
    CLEANUP(json_free) json_t *parent = NULL;
    if (caller_request(caller, "/v1/whoami", NULL, &parent, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(json_free) json_t *request = json_object();
    json_put(request, "actor", json_string(actor));
    json_put(request, "preset", json_string("none"));
    json_put(request, "allow", passed_on(json_object_get(parent, "allow")));
    json_put(request, "ask", passed_on(json_object_get(parent, "ask")));
    json_object_set(request, "unlisted", json_object_get(parent, "unlisted"));
    json_put(request, "ttl_seconds", json_integer(LONGEST_TTL_S));
    if (caller_request(caller, "/v1/tokens", request, &minted, err) < 0)
        return -1;
    return json_get_text(minted, "token", REQUIRED, out, err);
}

int subagent_enter(struct hook_caller *caller, const json_t *event, struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(secret_free) char *token = NULL;
    if (find_file(caller, event, &path, &lock, err) < 0 ||
        (wallet_get(path, &token, err) < 0 && err->code != ERR_NOT_FOUND))
        return -1;
    if (!token || wallet_has_expired(token)) {
        CLEANUP(string_free)
        char *actor = tools_subagent_actor(caller->agent, agent_text(event, "agent_type"));
        secret_free(&token);
        if (mint(caller, actor, &token, err) < 0 || wallet_put(path, token, err) < 0)
            return error_wrap(err, "this sub-agent has no token");
    }
    return caller_become(caller, TAKE(token), err);
}

int subagent_stop(struct hook_caller *caller, const json_t *event, struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(secret_free) char *token = NULL;
    CLEANUP(claims_done) struct claims child = {0};
    if (find_file(caller, event, &path, &lock, err) < 0)
        return -1;
    if (wallet_get(path, &token, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    fd_close(&lock);

    CLEANUP(string_free) char *copy = NULL;
    if (token_peek(span_of(token), &child, err) < 0 || wallet_path(child.id, &copy, err) < 0)
        return -1;
    CLEANUP(string_free) char *route = xasprintf("/v1/tokens/%s/revoke", child.id);
    CLEANUP(json_free) json_t *body = json_pack("{ss}", "reason", "the sub-agent has stopped");
    if (caller_request(caller, route, body, NULL, err) < 0 && err->code != ERR_REVOKED &&
        err->code != ERR_EXPIRED)
        return error_wrap(err, "the sub-agent's token %s is still live", child.id);
    unlink(copy);
    unlink(path);
    return 0;
}
