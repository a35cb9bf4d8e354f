#include "executor/lease/possession.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "tokens/base64.h"
#include "tokens/proof.h"
#include "tokens/secret.h"
#include "tokens/token.h"

#define KEY_FILE "dpop.key" /* the seed, in base64url */
#define KEY_FILE_MAX_BYTES 256

/* Quicker than reading a token's claims, and most hosts have none. */
static bool lacks_key(void)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(string_free)
    char *path = home_of_writ(&home, &ignored) == 0 ? path_join(home, KEY_FILE) : NULL;
    return path && access(path, F_OK) < 0 && errno == ENOENT;
}

/* ERR_NOT_FOUND if there is none. */
static int read_key(struct signing_key *out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, err) < 0)
        return -1;
    CLEANUP(string_free) char *path = path_join(home, KEY_FILE);
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(buf_wipe) struct buf seed = {0};
    if (file_read(path, KEY_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    if (!base64url_decode(&seed, span_trim(buf_span(&text))) || seed.len != KEY_SEED_BYTES)
        return error_set(err, ERR_SYSTEM,
                         "%s is damaged; restore it, or remove it and mint its tokens again", path);
    signing_key_from_seed(out, (const uint8_t *)seed.data);
    return 0;
}

/* Of several processes that do this at once, one wins. */
static int make_key(struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ_prepare(&home, err) < 0)
        return -1;
    uint8_t seed[KEY_SEED_BYTES];
    CLEANUP(buf_wipe) struct buf text = {0};
    secret_random(seed, sizeof(seed));
    base64url_encode(&text, seed, sizeof(seed));
    explicit_bzero(seed, sizeof(seed));

    CLEANUP(string_free) char *path = path_join(home, KEY_FILE);
    CLEANUP(string_free) char *suffix = secret_random_hex(SECRET_ID_BYTES);
    CLEANUP(string_free) char *draft = xasprintf("%s.%s", path, suffix);
    if (file_replace(draft, buf_span(&text), FILE_DURABLE, err) < 0)
        return -1;
    int result =
        link(draft, path) == 0 || errno == EEXIST ? 0 : error_errno(err, "cannot create %s", path);
    unlink(draft);
    return result;
}

int possession_key_id(char **out, struct error *err)
{
    CLEANUP(signing_key_wipe) struct signing_key key = {0};
    if (read_key(&key, err) < 0 &&
        (err->code != ERR_NOT_FOUND || make_key(err) < 0 || read_key(&key, err) < 0))
        return -1;
    *out = xstrdup(key.public.id);
    return 0;
}

int possession_prove(struct connection *connection, const struct client_request *request,
                     int64_t deadline_ms, char **out, struct error *err)
{
    const char *token = request->run_token ? request->run_token : request->bearer;
    struct error not_a_token;
    CLEANUP(claims_done) struct claims claims = {0};
    if (!token || lacks_key() || token_peek(span_of(token), &claims, &not_a_token) < 0 ||
        !claims.key_id)
        return 0;
    CLEANUP(signing_key_wipe) struct signing_key key = {0};
    if (read_key(&key, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (strcmp(key.public.id, claims.key_id) != 0)
        return 0;

    struct client_request question = {.method = "GET", .path = "/v1/nonce"};
    CLEANUP(json_free) json_t *reply = NULL;
    if (connection_send(connection, &question, deadline_ms, err) < 0 ||
        connection_receive(connection, deadline_ms, &reply, &reply, err) < 0)
        return -1;
    const struct address *server = connection->address;
    CLEANUP(string_free)
    char *url =
        xasprintf("%s%s", server->transport == TRANSPORT_UNIX ? "http://localhost" : server->url,
                  request->path);
    struct proof_target target = {request->method, url, span_of(request->bearer)};
    *out = proof_sign(&key, &target, json_peek_text(reply, "nonce"), clock_now_s());
    return 0;
}
