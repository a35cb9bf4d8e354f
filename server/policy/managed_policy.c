#include "server/policy/managed_policy.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/path.h"
#include "policy/decide/chain.h"
#include "server/audit/audit.h"
#include "tokens/secret.h"

#define SETTING "managed_policy"

/* What the store knows of it. */
struct memory {
    char *path;
    char *digest;
    int64_t revision;
};

static void memory_done(struct memory *memory)
{
    string_free(&memory->path);
    string_free(&memory->digest);
}

static int recall(struct store *store, struct memory *out, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    CLEANUP(json_free) json_t *value = NULL;
    if (store_get_setting(store, SETTING, &text, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    if (json_parse(span_of(text), &value, err) < 0 ||
        json_get_text(value, "path", REQUIRED, &out->path, err) < 0 ||
        json_get_text(value, "digest", REQUIRED, &out->digest, err) < 0 ||
        json_get_integer(value, "revision", REQUIRED, 1, INT32_MAX, &out->revision, err) < 0)
        return error_wrap(err, "the database is damaged: its " SETTING);
    return 0;
}

static char *digest_of(const struct policy *policy)
{
    return secret_hash_hex(policy_text(policy));
}

static int remember(struct job *job, struct error *err)
{
    const struct server *server = job->context;
    CLEANUP(string_free) char *digest = digest_of(server->state.managed);
    CLEANUP(json_free)
    json_t *value = json_pack("{so ss sI}", "path", json_bytes(server->managed_path), "digest",
                              digest, "revision", (json_int_t)server->state.managed_revision);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, value);
    struct author author = author_system();
    if (store_put_setting(server->store, SETTING, buf_text(&text), err) < 0)
        return -1;
    return audit_write(server->store, &author, "policy.managed", NULL, TAKE(value), err);
}

/* A file that has not changed since an earlier release accepted it counts as stored. */
static int parse(const json_t *document, const char *known_digest, struct policy **out,
                 struct error *err)
{
    CLEANUP(policy_free) struct policy *policy = NULL;
    if (policy_from_stored(document, &policy, err) < 0)
        return -1;
    CLEANUP(string_free) char *digest = digest_of(policy);
    if (!known_digest || strcmp(digest, known_digest) != 0)
        return policy_from_json(document, out, err);
    *out = TAKE(policy);
    return 0;
}

static int read_policy(const char *path, const char *known_digest, struct policy **out,
                       struct error *err)
{
    CLEANUP(document_done) struct document document = {0};
    if (document_open(path, POLICY_FILE_MAX_BYTES, &document, err) < 0)
        return -1;
    if (parse(document.root, known_digest, out, err) < 0 || chain_check_admin(*out, err) < 0)
        return document_blame(&document, err);
    return 0;
}

int managed_policy_load(struct server *server, bool *changed, struct error *err)
{
    CLEANUP(memory_done) struct memory known = {0};
    if (recall(server->store, &known, err) < 0)
        return -1;
    const char *path = server->options.managed_policy ? server->options.managed_policy : known.path;
    if (!path)
        return 0;
    /* Links stay unresolved, since deployment tools replace a file by moving a link. */
    if (file_absolute_path(path, &server->managed_path, err) < 0 ||
        read_policy(server->managed_path, known.digest, &server->state.managed, err) < 0)
        return error_wrap(err, "cannot start without the managed policy (mend it, or name another "
                               "with writd --managed-policy FILE)");

    CLEANUP(string_free) char *digest = digest_of(server->state.managed);
    bool same = known.path && strcmp(known.path, server->managed_path) == 0 &&
                strcmp(known.digest, digest) == 0;
    server->state.managed_revision = known.revision + !same;
    *changed = !same;
    return 0;
}

int managed_policy_remember(struct server *server, struct error *err)
{
    return writer_transact(server->writer, remember, server, err);
}

int managed_policy_carry(struct store *from, struct store *to, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    if (store_get_setting(from, SETTING, &text, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return store_put_setting(to, SETTING, text, err);
}
