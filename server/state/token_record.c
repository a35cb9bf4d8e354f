#include "server/state/token_record.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_write.h"
#include "tokens/secret.h"
#include "tokens/token.h"

struct token_record token_record_new(const char *issuer, const char *actor, int64_t now_s)
{
    return (struct token_record){.claims = {
                                     .issuer = xstrdup(issuer),
                                     .actor = xstrdup(actor),
                                     .id = secret_random_hex(SECRET_ID_BYTES),
                                     .issued_s = now_s,
                                     .max_runs = CLAIMS_UNLIMITED,
                                     .max_children = CLAIMS_UNLIMITED,
                                     .max_requests = CLAIMS_UNLIMITED,
                                 }};
}

/*
 * The text stays in memory for every token, and the names of the rights' members would be nearly
 * half of it. So each item of this claim is kept as the list of its values.
 */
#define DETAILS "authorization_details"
static const char *const detail_keys[] = {"effect", "action", "resource"};

static void unpack_details(json_t *details)
{
    for (size_t i = 0; i < json_array_size(details); i++) {
        json_t *item = json_object();
        json_put(item, "type", json_bytes("writ"));
        for (size_t k = 0; k < COUNT(detail_keys); k++)
            json_object_set(item, detail_keys[k], json_array_get(json_array_get(details, i), k));
        json_array_set_new(details, i, item);
    }
}

/* What the row and its parents tell is left out too. */
static int read_claims(json_t *claims, const struct token_row *row, const struct strings *ancestors,
                       struct claims *out, struct error *err)
{
    json_object_set_new(claims, "aud", json_bytes(CLAIMS_AUDIENCE));
    json_object_set_new(claims, "sub", json_bytes(row->actor));
    json_object_set_new(claims, "jti", json_bytes(row->id));
    json_object_set_new(claims, "ancestors", json_from_strings(ancestors));
    unpack_details(json_object_get(claims, DETAILS));
    return claims_from_json(claims, out, err);
}

int token_record_parse(const struct token_row *row, const struct strings *ancestors,
                       struct token_record *out, struct error *err)
{
    CLEANUP(json_free) json_t *value = NULL;
    if (json_parse(span_of(row->record), &value, err) < 0 ||
        json_get_bool(value, "single_run", OPTIONAL, &out->single_run, err) < 0 ||
        json_get_bool(value, "console", OPTIONAL, &out->console, err) < 0 ||
        json_get_bool(value, "admin", OPTIONAL, &out->admin, err) < 0 ||
        json_get_strings(value, "keys", REQUIRED, &out->keys, err) < 0 ||
        read_claims(json_object_get(value, "claims"), row, ancestors, &out->claims, err) < 0)
        return error_set(err, ERR_SYSTEM, "a token's record is damaged: %s", err->message);
    return 0;
}

const char *token_record_newest_key(const struct token_record *record)
{
    return record->keys.count ? record->keys.items[record->keys.count - 1] : "";
}

bool token_record_signed_by(const char *text, const char *key_id)
{
    return memmem(text, strcspn(text, "]"), key_id, strlen(key_id)) != NULL;
}

static char *record_text(const struct token_record *record, const char *key_id)
{
    struct buf text = {0};
    json_add_open(&text, NULL, '{');
    json_add_open(&text, "keys", '['); /* first, for token_record_signed_by */
    for (size_t i = 0; i < record->keys.count; i++)
        json_add_text(&text, NULL, record->keys.items[i]);
    if (strcmp(token_record_newest_key(record), key_id) != 0)
        json_add_text(&text, NULL, key_id);
    buf_add_char(&text, ']');
    claims_begin(&text, "claims", &record->claims, CLAIMS_STORED);
    buf_add_char(&text, '}');
    if (record->single_run)
        json_add_bool(&text, "single_run", true);
    if (record->console)
        json_add_bool(&text, "console", true);
    if (record->admin)
        json_add_bool(&text, "admin", true);
    buf_add_char(&text, '}');
    return buf_take(&text);
}

int token_record_seal(const struct token_record *record, const struct signing_key *key,
                      char **token, struct token_row *row, struct error *err)
{
    const struct claims *claims = &record->claims;
    if (token_sign(key, claims, token, err) < 0)
        return -1;
    size_t depth = claims->ancestors.count;
    *row = (struct token_row){
        .id = xstrdup(claims->id),
        .parent = depth ? xstrdup(claims->ancestors.items[depth - 1]) : NULL,
        .actor = xstrdup(claims->actor),
        .record = record_text(record, key->public.id),
        .digest = token_record_digest(span_of(*token)),
        .expires_s = claims->expires_s,
        .owns_paths = claims->own.count > 0,
    };
    return 0;
}

char *token_record_digest(struct span token)
{
    return secret_hash_hex(token);
}

void token_record_done(struct token_record *record)
{
    claims_done(&record->claims);
    strings_done(&record->keys);
}
