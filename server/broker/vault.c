#include "server/broker/vault.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/path.h"
#include "tokens/base64.h"
#include "tokens/cipher.h"
#include "tokens/secret.h"

#define FILE_MAX_BYTES 1024

static void key_wipe(struct cipher_key *key)
{
    explicit_bzero(key, sizeof(*key));
}

static int read_key(const char *path, struct cipher_key *out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(buf_wipe) struct buf bytes = {0};
    if (file_read(path, FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    struct span key = span_trim(document_without_mark(buf_span(&text)));
    if (!base64url_decode(&bytes, key) || bytes.len != sizeof(out->bytes))
        return error_set(err, ERR_SYSTEM, "%s is damaged; restore it", path);
    memcpy(out->bytes, bytes.data, bytes.len);
    return 0;
}

static int make_key(const char *path, struct cipher_key *out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    secret_random(out->bytes, sizeof(out->bytes));
    base64url_encode(&text, out->bytes, sizeof(out->bytes));
    buf_add_char(&text, '\n');
    return file_replace(path, buf_span(&text), FILE_DURABLE, err);
}

static char *context_of(const char *name, const struct binding *binding)
{
    return xasprintf("%s\n%s\n%s\n%s%s", name, binding->url, binding->header, binding->scheme,
                     binding->git ? "\ngit" : "");
}

int vault_seal(const char *home, const char *name, const struct binding *binding, const char *key,
               json_t **item, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, HOME_SECRETS_KEY);
    CLEANUP(key_wipe) struct cipher_key cipher_key = {0};
    if (read_key(path, &cipher_key, err) < 0 &&
        (err->code != ERR_NOT_FOUND || make_key(path, &cipher_key, err) < 0))
        return -1;
    CLEANUP(string_free) char *context = context_of(name, binding);
    CLEANUP(string_free) char *sealed = cipher_seal(&cipher_key, span_of(context), span_of(key));
    *item = binding_to_json(binding);
    json_put(*item, "sealed", json_bytes(sealed));
    return 0;
}

int vault_open(const char *home, const char *name, const json_t *item, struct binding *binding,
               char **key, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, HOME_SECRETS_KEY);
    CLEANUP(key_wipe) struct cipher_key cipher_key = {0};
    if (binding_read(name, item, binding, err) < 0)
        return -1;
    CLEANUP(string_free) char *context = context_of(name, binding);
    if (read_key(path, &cipher_key, err) == 0)
        *key = cipher_open(&cipher_key, span_of(context), span_of(json_peek_text(item, "sealed")));
    if (!*key)
        return error_set(err, ERR_SYSTEM,
                         "the secret \"%s\" does not open with this server's " HOME_SECRETS_KEY
                         "; copy in the file that it was set with, or run: writ secret rm %s",
                         name, name);
    return 0;
}
