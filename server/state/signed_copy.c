#include "server/state/signed_copy.h"

#include "base/alloc.h"
#include "tokens/envelope.h"

int signed_copy_newest(const struct server *server, const struct token_entry *entry, char **out,
                       struct error *err)
{
    const char *key_id = token_record_newest_key(entry->record);
    const struct signing_key *key = identity_find_key(&server->identity, key_id);
    if (!key)
        return error_set(err, ERR_CONFLICT, "token %s ended with its key %s; mint a new one",
                         entry->row.id, key_id);
    return token_sign(key, &entry->record->claims, out, err);
}

int signed_copy_verify(const struct server *server, struct span text, struct claims *out,
                       struct error *err)
{
    CLEANUP(claims_done) struct claims claims = {0};
    CLEANUP(string_free) char *key_id = NULL;
    if (token_verify_signature(server->identity.keyring, text, &claims, err) < 0 ||
        envelope_key_id(ENVELOPE_TOKEN, text, &key_id, err) < 0)
        return -1;

    /* Ids are no secret, so a retired key that leaked could otherwise speak for any newer token. */
    const struct token_entry *entry = table_find(&server->state.tokens_by_id, claims.id);
    if (entry && !token_record_signed_by(entry->row.record, key_id))
        return error_set(err, ERR_BAD_SIGNATURE,
                         "invalid token: this server never signed token %s with the key %s",
                         claims.id, key_id);
    *out = claims;
    claims = (struct claims){0};
    return 0;
}
