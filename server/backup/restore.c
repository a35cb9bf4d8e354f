#include "server/backup/restore.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "server/audit/audit.h"
#include "server/backup/archive.h"
#include "server/backup/pause.h"
#include "server/backup/reconcile.h"
#include "server/backup/revocations.h"
#include "server/backup/scratch.h"
#include "server/store/feed_mark.h"
#include "server/store/storage.h"

struct restoring {
    const struct server_options *options;
    char *home;
    struct scratch scratch;
    json_t *manifest;
    struct installation *backup;
    char *undo_set; /* where what is replaced goes, or NULL if there is nothing */
    json_t *outcome;
};

static void restoring_done(struct restoring *restoring)
{
    installation_free(&restoring->backup);
    scratch_done(&restoring->scratch);
    json_free(&restoring->manifest);
    json_free(&restoring->outcome);
    string_free(&restoring->undo_set);
    string_free(&restoring->home);
}

/* The database is the first to go, so that no crash can leave it in place without its log. */
static const char *const replaced_files[] = {HOME_DATABASE, HOME_DATABASE "-wal",
                                             HOME_DATABASE FEED_MARK_SUFFIX, HOME_SECRETS_KEY};

static int open_backup(struct restoring *restoring, struct error *err)
{
    const char *path = restoring->options->restore;
    if (home_of_writ_prepare(&restoring->home, err) < 0)
        return -1;
    if (restoring->options->store || storage_is_marked(restoring->home))
        return error_set(err, ERR_USAGE,
                         "this home's store is in PostgreSQL; restore into another WRIT_HOME, and "
                         "use `writd --move` from there");
    if (scratch_open(restoring->home, &restoring->scratch, err) < 0 ||
        archive_unpack(path, restoring->scratch.fd, &restoring->manifest, err) < 0)
        return -1;
    if (installation_open(restoring->scratch.path, &restoring->backup, err) < 0)
        return error_set(err, ERR_USAGE, "%s holds no usable database: %s", path, err->message);
    return 0;
}

/* Leaves *out NULL if the home's database is missing, unreadable or another installation's. */
static int open_old(const struct restoring *restoring, struct installation **out, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(restoring->home, HOME_DATABASE);
    CLEANUP(installation_free) struct installation *old = NULL;
    struct error why;
    if (!storage_has_file(restoring->home, HOME_DATABASE))
        return 0;
    if (installation_open(path, &old, &why) < 0) {
        json_put(restoring->outcome, "unreadable", json_bytes(why.message));
        return 0;
    }
    const char *ours = restoring->backup->identity.keyring->issuer;
    const char *theirs = old->identity.keyring->issuer;
    if (strcmp(ours, theirs) == 0)
        *out = TAKE(old);
    else if (!restoring->options->replace)
        return error_set(err, ERR_CONFLICT,
                         "the backup is of the installation %s, and this home has another, %s\n"
                         "  a lost database gets a new one at the next command; add --replace to "
                         "set it aside",
                         ours, theirs);
    return 0;
}

static int make_undo_set(struct restoring *restoring, struct error *err)
{
    bool any = false;
    for (size_t i = 0; i < COUNT(replaced_files); i++)
        any = any || storage_has_file(restoring->home, replaced_files[i]);
    CLEANUP(buf_done) struct buf path = {0};
    buf_printf(&path, "%s/replaced-", restoring->home);
    time_format(&path, clock_now_s());
    buf_add_text(&path, "-XXXXXX");
    if (any && !mkdtemp(path.data))
        return error_errno(err, "cannot make a directory in %s", restoring->home);
    restoring->undo_set = any ? buf_take(&path) : NULL;
    json_put(restoring->outcome, "replaced", json_bytes(restoring->undo_set));
    return 0;
}

static enum key_choice choice_of(const char *text)
{
    return !text ? KEYS_UNDECIDED : strcmp(text, "keep") == 0 ? KEYS_KEEP : KEYS_REVOKE;
}

static int bring_up_to_date(struct restoring *restoring, struct error *err)
{
    const struct installation *backup = restoring->backup;
    const char *issuer = backup->identity.keyring->issuer;
    CLEANUP(installation_free) struct installation *old = NULL;
    CLEANUP(json_free) json_t *revocations = revocations_read(restoring->home, issuer);
    if (open_old(restoring, &old, err) < 0)
        return -1;

    json_t *outcome = restoring->outcome;
    json_put(outcome, "issuer", json_bytes(issuer));
    json_object_set(outcome, "created_at", json_object_get(restoring->manifest, "created_at"));
    json_put(outcome, "policy_version", json_integer(policy_version(backup->state.policy)));
    json_put(outcome, "known",
             json_string(old           ? "database"
                         : revocations ? "revocations"
                                       : "nothing"));
    struct author author = author_system();
    if (store_begin(backup->store, err) < 0 ||
        reconcile(backup, (struct hindsight){old, revocations}, choice_of(restoring->options->keys),
                  outcome, err) < 0 ||
        make_undo_set(restoring, err) < 0 ||
        audit_write(backup->store, &author, "server.restore", NULL, json_incref(outcome), err) < 0)
        return -1;
    return store_commit(backup->store, err);
}

/* Closing moves the log into the file, but tells of no failure. */
static int close_backup(struct restoring *restoring, struct error *err)
{
    CLEANUP(string_free) char *log = xasprintf("%s-wal", restoring->scratch.path);
    installation_free(&restoring->backup);
    if (access(log, F_OK) == 0)
        return error_set(err, ERR_SYSTEM, "cannot write to %s; check its disk", restoring->home);
    return 0;
}

static int move_aside(const struct restoring *restoring, const char *name, struct error *err)
{
    CLEANUP(string_free) char *from = path_join(restoring->home, name);
    CLEANUP(string_free) char *to = path_join(restoring->undo_set, name);
    /* It stays in use too, unless the backup has one. */
    bool stays = strcmp(name, HOME_SECRETS_KEY) == 0;
    if ((stays ? link(from, to) : rename(from, to)) < 0 && errno != ENOENT)
        return error_errno(err, "cannot move %s", from);
    return file_sync_parent(to, err);
}

static int swap(const struct restoring *restoring, struct error *err)
{
    for (size_t i = 0; restoring->undo_set && i < COUNT(replaced_files); i++)
        if (move_aside(restoring, replaced_files[i], err) < 0)
            return -1;
    CLEANUP(secret_free)
    char *key = json_to_bytes(json_object_get(restoring->manifest, "secrets_key"));
    CLEANUP(string_free) char *key_path = path_join(restoring->home, HOME_SECRETS_KEY);
    CLEANUP(string_free) char *path = path_join(restoring->home, HOME_DATABASE);
    if (key && file_replace(key_path, span_of(key), FILE_DURABLE, err) < 0)
        return -1;
    if (rename(restoring->scratch.path, path) < 0)
        return error_errno(err, "cannot create %s", path);
    return file_sync_parent(path, err);
}

/* Otherwise the next start would find no database, and make a new installation. */
static bool put_back(const struct restoring *restoring)
{
    for (size_t i = COUNT(replaced_files); i-- > 0;) {
        CLEANUP(string_free) char *from = path_join(restoring->undo_set, replaced_files[i]);
        CLEANUP(string_free) char *to = path_join(restoring->home, replaced_files[i]);
        if (rename(from, to) < 0 && errno != ENOENT)
            return false;
        unlink(from); /* rename leaves both names of one file */
    }
    rmdir(restoring->undo_set);
    return true;
}

static int restore_paused(struct restoring *restoring, struct error *err)
{
    if (bring_up_to_date(restoring, err) < 0 || close_backup(restoring, err) < 0) {
        if (restoring->undo_set)
            rmdir(restoring->undo_set);
        return error_wrap(err, "nothing was restored");
    }
    if (swap(restoring, err) == 0)
        return 0;
    if (restoring->undo_set && put_back(restoring))
        return error_wrap(err, "nothing was restored");
    return error_wrap(err, "the restore stopped halfway, with the earlier files in %s",
                      restoring->undo_set ? restoring->undo_set : "place");
}

int restore(const struct server_options *options, json_t **outcome, struct error *err)
{
    CLEANUP(restoring_done) struct restoring restoring = {options, .outcome = json_object()};
    if (open_backup(&restoring, err) < 0)
        return error_wrap(err, "nothing was restored");

    struct pause pause = PAUSE_NONE;
    int result = pause_begin(restoring.home, &pause, err) < 0
                     ? error_wrap(err, "nothing was restored")
                     : restore_paused(&restoring, err);
    bool was_running = pause.was_running;
    bool is_back = pause_end(&pause);
    if (result < 0)
        return -1;
    json_put(restoring.outcome, "server",
             json_string(!was_running ? "stopped"
                         : is_back    ? "running"
                                      : "failed"));
    *outcome = TAKE(restoring.outcome);
    return 0;
}
