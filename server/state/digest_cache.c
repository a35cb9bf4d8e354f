#include "server/state/digest_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "tokens/secret.h"

#define SLOTS 1024
#define ENDING_BYTES 16 /* of the signature, which choose the slot */

struct slot {
    char *token;
    size_t len;
    char *digest;
};

struct digest_cache {
    struct quick_key key;
    pthread_mutex_t mutex;
    struct slot slots[SLOTS];
};

struct digest_cache *digest_cache_new(void)
{
    struct digest_cache *cache = xcalloc(1, sizeof(*cache));
    secret_random(&cache->key, sizeof(cache->key));
    pthread_mutex_init(&cache->mutex, NULL);
    return cache;
}

static struct slot *slot_for(struct digest_cache *cache, struct span token)
{
    size_t len = MIN(token.len, ENDING_BYTES);
    struct span ending = {token.data + token.len - len, len};
    return &cache->slots[secret_quick_hash(&cache->key, ending) % SLOTS];
}

static void slot_done(struct slot *slot)
{
    secret_free(&slot->token);
    string_free(&slot->digest);
}

char *digest_cache_find(struct digest_cache *cache, struct span token)
{
    const struct slot *slot = slot_for(cache, token);
    pthread_mutex_lock(&cache->mutex);
    bool found = slot->token && secret_equals((struct span){slot->token, slot->len}, token);
    char *digest = found ? xstrdup(slot->digest) : NULL;
    pthread_mutex_unlock(&cache->mutex);
    return digest;
}

void digest_cache_add(struct digest_cache *cache, struct span token, const char *digest)
{
    struct slot newer = {span_dup(token), token.len, xstrdup(digest)};
    struct slot *slot = slot_for(cache, token);
    pthread_mutex_lock(&cache->mutex);
    struct slot older = *slot;
    *slot = newer;
    pthread_mutex_unlock(&cache->mutex);
    slot_done(&older);
}

void digest_cache_free(struct digest_cache **cache)
{
    struct digest_cache *freeing = TAKE(*cache);
    if (!freeing)
        return;
    for (size_t i = 0; i < SLOTS; i++)
        slot_done(&freeing->slots[i]);
    pthread_mutex_destroy(&freeing->mutex);
    free(freeing);
}
