#include "executor/lease/keys.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "tokens/secret.h"

#define CACHE_MAX_BYTES (1 << 20)

/* NULL where there is no home. */
static char *cache_path(const struct client *client)
{
    struct error ignored;
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, &ignored) < 0)
        return NULL;
    CLEANUP(string_free) char *name = secret_hash_hex(span_of(client_url(client)));
    return xasprintf("%s/jwks-%.32s.json", home, name);
}

/* NULL if the cache is missing or unusable. */
static struct keyring *read_cache(const struct client *client)
{
    struct error ignored;
    CLEANUP(string_free) char *path = cache_path(client);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *jwks = NULL;
    struct keyring *keys = NULL;
    bool usable = path && file_read(path, CACHE_MAX_BYTES, &text, &ignored) == 0 &&
                  json_parse(buf_span(&text), &jwks, &ignored) == 0 &&
                  keyring_from_jwks(jwks, &keys, &ignored) == 0;
    return usable ? keys : NULL;
}

/* A failure costs only a request next time. */
static bool write_cache(const struct client *client, const json_t *jwks)
{
    struct error ignored;
    CLEANUP(string_free) char *path = cache_path(client);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, jwks);
    return path && file_replace(path, buf_span(&text), FILE_CACHED, &ignored) == 0;
}

int keys_fetch(struct client *client, struct keyring **out, struct error *err)
{
    struct client_request request = {.method = "GET", .path = "/.well-known/jwks.json"};
    CLEANUP(json_free) json_t *jwks = NULL;
    if (client_call(client, &request, &jwks, err) < 0)
        return -1;
    if (keyring_from_jwks(jwks, out, err) < 0)
        return error_wrap(err, "the keys of %s", client_url(client));
    write_cache(client, jwks);
    return 0;
}

int keys_verify_token(struct client *client, const char *text, struct claims *out,
                      struct error *err)
{
    CLEANUP(keyring_free) struct keyring *keys = read_cache(client);
    if (keys) {
        int result = token_verify(keys, span_of(text), clock_now_s(), out, err);
        if (result == 0 || err->code != ERR_UNKNOWN_KEY)
            return result;
        keyring_free(&keys);
    }
    if (keys_fetch(client, &keys, err) < 0)
        return -1;
    return token_verify(keys, span_of(text), clock_now_s(), out, err);
}
