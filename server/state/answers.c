#include "server/state/answers.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "tokens/secret.h"

#define SETS 1024
#define WAYS 8
#define KEY_MAX_BYTES 384
#define REPLY_MAX_BYTES 512

/* It is not hashed, so that a newer answer takes an older one's place. */
struct stamp {
    int64_t version;
    int64_t reloads;
    int64_t minute;
};

struct key {
    struct stamp stamp;
    uint64_t hash;
    size_t len;
    char bytes[KEY_MAX_BYTES]; /* the token's id, a NUL and the question */
};

struct answer {
    struct stamp stamp;
    enum effect effect;
    size_t key_len;
    size_t reply_len;
    char bytes[]; /* the key's, and then the reply */
};

struct set {
    pthread_mutex_t mutex;
    size_t next_out;
    uint64_t hashes[WAYS];
    struct answer *ways[WAYS];
};

struct answers {
    struct quick_key hash_key;
    struct set sets[SETS];
};

struct answers *answers_new(void)
{
    struct answers *answers = xcalloc(1, sizeof(*answers));
    secret_random(&answers->hash_key, sizeof(answers->hash_key));
    for (size_t i = 0; i < SETS; i++)
        pthread_mutex_init(&answers->sets[i].mutex, NULL);
    return answers;
}

void answers_free(struct answers **answers)
{
    for (size_t i = 0; *answers && i < SETS; i++) {
        pthread_mutex_destroy(&(*answers)->sets[i].mutex);
        for (size_t way = 0; way < WAYS; way++)
            free((*answers)->sets[i].ways[way]);
    }
    free(TAKE(*answers));
}

static bool make_key(const struct answers *answers, const struct asking *asking, struct key *out)
{
    size_t id_size = strlen(asking->bearer->row.id) + 1;
    out->len = id_size + asking->question.len;
    if (asking->question.len == 0 || out->len > sizeof(out->bytes))
        return false;
    memcpy(out->bytes, asking->bearer->row.id, id_size);
    memcpy(out->bytes + id_size, asking->question.data, asking->question.len);
    out->hash = secret_quick_hash(&answers->hash_key, (struct span){out->bytes, out->len});
    out->stamp = (struct stamp){state_version(asking->state, asking->bearer),
                                asking->state->reloads, asking->minute};
    return true;
}

/* WAYS if it is not there. */
static size_t find(const struct set *set, const struct key *key)
{
    for (size_t way = 0; way < WAYS; way++) {
        const struct answer *answer = set->ways[way];
        if (set->hashes[way] == key->hash && answer && answer->key_len == key->len &&
            memcmp(answer->bytes, key->bytes, key->len) == 0)
            return way;
    }
    return WAYS;
}

bool answers_recall(struct answers *answers, const struct asking *asking, enum effect *effect,
                    struct buf *reply)
{
    struct key key;
    if (!make_key(answers, asking, &key))
        return false;
    struct set *set = &answers->sets[key.hash % SETS];
    pthread_mutex_lock(&set->mutex);
    size_t way = find(set, &key);
    const struct answer *answer = way < WAYS ? set->ways[way] : NULL;
    bool fresh = answer && memcmp(&answer->stamp, &key.stamp, sizeof(key.stamp)) == 0;
    if (fresh) {
        *effect = answer->effect;
        buf_add(reply, answer->bytes + answer->key_len, answer->reply_len);
    }
    pthread_mutex_unlock(&set->mutex);
    return fresh;
}

void answers_keep(struct answers *answers, const struct asking *asking, enum effect effect,
                  struct span reply)
{
    struct key key;
    if (reply.len > REPLY_MAX_BYTES || !make_key(answers, asking, &key))
        return;
    struct answer *answer = xmalloc(sizeof(*answer) + key.len + reply.len);
    *answer = (struct answer){key.stamp, effect, key.len, reply.len};
    memcpy(answer->bytes, key.bytes, key.len);
    memcpy(answer->bytes + key.len, reply.data, reply.len);

    struct set *set = &answers->sets[key.hash % SETS];
    pthread_mutex_lock(&set->mutex);
    size_t way = find(set, &key);
    if (way == WAYS)
        way = set->next_out++ % WAYS;
    free(set->ways[way]);
    set->ways[way] = answer;
    set->hashes[way] = key.hash;
    pthread_mutex_unlock(&set->mutex);
}
