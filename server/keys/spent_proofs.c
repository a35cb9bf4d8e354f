#include "server/keys/spent_proofs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "tokens/secret.h"

/* No proof is valid for longer. */
#define GENERATION_S (2 * PROOF_SKEW_S + 1)
#define GENERATION_MAX_PROOFS ((size_t)1 << 22)
#define MIN_CAPACITY 1024

/* A set of keyed hashes, where zero is an empty slot. */
struct generation {
    uint64_t *marks;
    size_t capacity;
    size_t count;
};

struct spent_proofs {
    char *nonce;
    int64_t others_until_s;
    struct hash_key key;

    pthread_mutex_t mutex;
    int64_t young_since_s;
    struct generation young;
    struct generation old;
};

/* The slot that holds `mark`, or the empty one where it would go. */
static uint64_t *slot_for(const struct generation *generation, uint64_t mark)
{
    size_t at = mark % generation->capacity;
    while (generation->marks[at] && generation->marks[at] != mark)
        at = (at + 1) % generation->capacity;
    return &generation->marks[at];
}

static bool holds(const struct generation *generation, uint64_t mark)
{
    return generation->count > 0 && *slot_for(generation, mark);
}

static void insert(struct generation *generation, uint64_t mark)
{
    if (generation->count >= generation->capacity / 2) {
        struct generation full = *generation;
        generation->capacity = full.capacity ? 2 * full.capacity : MIN_CAPACITY;
        generation->marks = xcalloc(generation->capacity, sizeof(mark));
        for (size_t i = 0; i < full.capacity; i++)
            if (full.marks[i])
                *slot_for(generation, full.marks[i]) = full.marks[i];
        free(full.marks);
    }
    *slot_for(generation, mark) = mark;
    generation->count++;
}

struct spent_proofs *spent_proofs_new(int64_t others_until_s)
{
    struct spent_proofs *spent = xcalloc(1, sizeof(*spent));
    spent->nonce = secret_random_hex(SECRET_ID_BYTES);
    spent->others_until_s = others_until_s;
    secret_random(&spent->key, sizeof(spent->key));
    pthread_mutex_init(&spent->mutex, NULL);
    return spent;
}

const char *spent_proofs_nonce(const struct spent_proofs *spent)
{
    return spent->nonce;
}

static uint64_t mark_of(const struct spent_proofs *spent, const struct proof *proof)
{
    CLEANUP(string_free) char *name = xasprintf("%s %s", proof->key.id, proof->id);
    struct digest digest = secret_hash(&spent->key, span_of(name));
    uint64_t mark = 0;
    memcpy(&mark, digest.bytes, sizeof(mark));
    return mark ? mark : 1;
}

static int add_locked(struct spent_proofs *spent, uint64_t mark, int64_t now_s, struct error *err)
{
    if (now_s > spent->young_since_s + GENERATION_S) {
        free(spent->old.marks);
        spent->old = spent->young;
        spent->young = (struct generation){0};
        spent->young_since_s = now_s;
    }
    if (holds(&spent->young, mark) || holds(&spent->old, mark))
        return error_set(err, ERR_BAD_PROOF,
                         "this DPoP proof has been used; make a new one for each request");
    if (spent->young.count == GENERATION_MAX_PROOFS)
        return error_set(err, ERR_UNREACHABLE,
                         "the server remembers at most %zu DPoP proofs in %d s; try again later",
                         GENERATION_MAX_PROOFS, GENERATION_S);
    insert(&spent->young, mark);
    return 0;
}

int spent_proofs_add(struct spent_proofs *spent, const struct proof *proof, int64_t now_s,
                     struct error *err)
{
    if (proof->nonce ? strcmp(proof->nonce, spent->nonce) != 0
                     : proof->issued_s <= spent->others_until_s)
        return error_set(err, ERR_NEEDS_NONCE,
                         "make the DPoP proof again, with the \"nonce\" of the header DPoP-Nonce");
    uint64_t mark = mark_of(spent, proof);
    pthread_mutex_lock(&spent->mutex);
    int result = add_locked(spent, mark, now_s, err);
    pthread_mutex_unlock(&spent->mutex);
    return result;
}

void spent_proofs_free(struct spent_proofs **spent)
{
    if (!*spent)
        return;
    pthread_mutex_destroy(&(*spent)->mutex);
    free((*spent)->young.marks);
    free((*spent)->old.marks);
    free((*spent)->nonce);
    free(TAKE(*spent));
}
