#include "server/keys/admin_token.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "policy/pattern/name.h"
#include "server/common/lock.h"
#include "server/state/changes.h"
#include "server/state/signed_copy.h"
#include "tokens/token.h"

#define SETTING_ADMIN_TOKEN "admin_token"
#define ADMIN_TTL_S ((int64_t)7 * 24 * 3600)

bool admin_token_is_due(const struct server *server)
{
    const char *id = server->housekeeping.admin_id;
    const struct token_entry *entry = id ? table_find(&server->state.tokens_by_id, id) : NULL;
    return !entry || token_entry_state(entry, clock_now_s() + ADMIN_TTL_S / 2) != TOKEN_LIVE ||
           !token_record_signed_by(entry->row.record, server->identity.key.public.id);
}

static int read_id(struct server *server, struct error *err)
{
    string_free(&server->housekeeping.admin_id);
    return store_get_setting(server->store, SETTING_ADMIN_TOKEN, &server->housekeeping.admin_id,
                             err);
}

static int mint_successor(struct job *job, struct error *err)
{
    struct server *server = job->context;
    if (read_id(server, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    if (!admin_token_is_due(server))
        return 0; /* another server was first */
    struct author author = author_system();
    CLEANUP(token_record_done)
    struct token_record record =
        token_record_new(server->identity.keyring->issuer, ACTOR_ADMIN, author.now_s);
    record.admin = true;
    record.claims.expires_s = author.now_s + ADMIN_TTL_S;

    CLEANUP(issued_token_done) struct issued_token issued = {0};
    if (rights_add(&record.claims.rights, EFFECT_ALLOW, "admin:*", err) < 0 ||
        change_add_token(server->store, &author, &server->identity.key, &record, NULL, &issued,
                         err) < 0)
        return -1;
    return store_put_setting(server->store, SETTING_ADMIN_TOKEN, record.claims.id, err);
}

int admin_token_end_if_overlong(struct server *server, const struct author *author,
                                struct error *err)
{
    if (read_id(server, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    const struct token_entry *entry =
        table_find(&server->state.tokens_by_id, server->housekeeping.admin_id);
    if (!entry ||
        token_entry_state(entry, author->now_s + ADMIN_TTL_S + ADMIN_TTL_S / 2) != TOKEN_LIVE)
        return 0;
    return change_revoke(server->store, author, entry, "the clock went back", err);
}

static bool file_is_current(const char *path, const struct token_entry *entry)
{
    struct error ignored;
    CLEANUP(buf_wipe) struct buf text = {0};
    if (file_read(path, TOKEN_MAX_BYTES, &text, &ignored) < 0)
        return false;
    CLEANUP(string_free) char *digest = token_record_digest(span_trim(buf_span(&text)));
    return strcmp(digest, entry->row.digest) == 0;
}

static int write_file(struct server *server, const char *id, struct error *err)
{
    struct token_entry *entry = NULL;
    if (state_live_token(&server->state, id, clock_now_s(), &entry, err) < 0)
        return -1;
    CLEANUP(string_free) char *path = path_join(server->home, HOME_ADMIN_TOKEN);
    if (file_is_current(path, entry) || !lock_is_held(server->lock_fd))
        return 0;
    CLEANUP(secret_free) char *token = NULL;
    if (signed_copy_newest(server, entry, &token, err) < 0)
        return -1;
    CLEANUP(secret_free) char *line = xasprintf("%s\n", token);
    return file_replace(path, span_of(line), FILE_CACHED, err);
}

static int renew(struct server *server, struct error *err)
{
    if (writer_transact(server->writer, mint_successor, server, err) < 0 ||
        read_id(server, err) < 0)
        return error_wrap(err, "cannot renew " HOME_ADMIN_TOKEN);
    return 0;
}

/* It stays out of the file until every server knows it, since its reader may call any of them. */
struct successor {
    struct job job;
    char *id;
};

static void hand_out(struct job *job)
{
    struct successor *successor = (struct successor *)job;
    struct server *server = job->context;
    struct error err;
    if (!job->failed && write_file(server, successor->id, &err) < 0)
        log_failure(&server->housekeeping.failures, &err);
    server->housekeeping.successors_held--;
    free(successor->id);
    free(successor);
}

int admin_token_refresh(struct server *server, struct error *err)
{
    struct housekeeping *housekeeping = &server->housekeeping;
    if (!admin_token_is_due(server))
        return housekeeping->successors_held > 0 ? 0
                                                 : write_file(server, housekeeping->admin_id, err);
    if (renew(server, err) < 0)
        return -1;
    struct successor *successor = xcalloc(1, sizeof(*successor));
    *successor =
        (struct successor){{.done = hand_out, .context = server}, xstrdup(housekeeping->admin_id)};
    housekeeping->successors_held++;
    writer_hold(server->writer, &successor->job);
    return 0;
}

int admin_token_restore(struct server *server, struct error *err)
{
    if (read_id(server, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    if (!admin_token_is_due(server) || renew(server, err) == 0)
        return write_file(server, server->housekeeping.admin_id, err);
    /* An ageing one will do until the disk has room for its successor. */
    struct error ignored;
    return server->housekeeping.admin_id
               ? write_file(server, server->housekeeping.admin_id, &ignored)
               : -1;
}
