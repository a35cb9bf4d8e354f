#include "git/publish/frozen_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/keyed/filter.h"
#include "git/private/base_branch.h"
#include "git/private/runners.h"
#include "git/private/sync/late_hidden.h"
#include "git/repo/beneath.h"
#include "git/repo/blob.h"
#include "git/repo/changes.h"
#include "git/repo/checkout.h"
#include "git/repo/optional.h"
#include "git/repo/tracked.h"
#include "jail/shared/mount_api.h"

static bool is_as(const char *path, const char *entry)
{
    struct stat status;
    CLEANUP(fd_close) int file = open_without_links(AT_FDCWD, path);
    if (file < 0 || fstat(file, &status) < 0)
        return errno == ENOENT && entry_is_absent(entry);
    if (entry_is_absent(entry))
        return checkout_is_mount_point(&status);
    unsigned char id[OBJECT_ID_MAX_BYTES];
    size_t len = 0;
    return sodium_hex2bin(id, sizeof(id), entry_id(entry), strlen(entry_id(entry)), NULL, &len,
                          NULL) == 0 &&
           blob_is_at(path, (struct span){(char *)id, len});
}

static mode_t mode_for(const char *entry)
{
    mode_t mask = umask(0);
    umask(mask);
    return (text_starts_with(entry, "100755") ? 0777 : 0666) & ~mask;
}

/* A file is written in place, so that whatever a live run has mounted on it stays. */
static int write_entry(int root, const struct change *change, struct span content,
                       struct error *err)
{
    CLEANUP(string_free) char *directory = path_parent(change->path);
    if (strchr(change->path, '/') && beneath_make_directory(root, directory, err) < 0)
        return -1;
    const char *name = path_name(change->path);
    CLEANUP(fd_close) int parent = open_without_links(root, directory);
    bool is_link = text_starts_with(change->new, "120000");
    if (is_link || !text_starts_with(change->old, "100"))
        unlinkat(parent, name, 0);
    if (is_link)
        return symlinkat(content.data, parent, name) < 0 ? error_errno(err, "cannot link") : 0;
    CLEANUP(fd_close)
    int fd = openat(parent, name,
                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, mode_for(change->new)) < 0)
        return error_errno(err, "cannot write");
    return fd_write_all(fd, content, err);
}

static void remove_entry(int root, const char *relative)
{
    CLEANUP(string_free) char *way = xstrdup(relative);
    beneath_remove(root, relative);
    for (char *slash; (slash = strrchr(way, '/'));) {
        *slash = '\0';
        CLEANUP(string_free) char *directory = path_parent(way);
        CLEANUP(fd_close) int parent = open_without_links(root, directory);
        if (unlinkat(parent, path_name(way), AT_REMOVEDIR) < 0)
            return;
    }
}

/* With no `given` content, it is the new entry's blob. */
static int update(struct worktree *worktree, const struct git *host, const struct change *change,
                  const struct buf *given, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree->layout.root, change->path);
    if (is_as(path, change->new) && strcmp(entry_id(change->old), entry_id(change->new)) != 0)
        return 0;
    if (!is_as(path, change->old))
        return error_set(err, ERR_CONFLICT, "you have changed it");
    CLEANUP(fd_close) int root = open_without_links(AT_FDCWD, worktree->layout.root);
    if (entry_is_absent(change->new)) {
        remove_entry(root, change->path);
        return 0;
    }
    /* Git inside wrote its own in the private layer, and will now see one that it may not write. */
    if (entry_is_absent(change->old) && beneath_has(root, change->path)) {
        late_hidden_queue(worktree, change->path);
        if (late_hidden_apply(worktree, err) < 0)
            return -1;
    }
    CLEANUP(buf_done) struct buf content = {0};
    if (!given && git_run(host, GIT_ARGS("cat-file", "blob", entry_id(change->new)),
                          (struct git_io){.output = &content}, err) < 0)
        return -1;
    return write_entry(root, change, buf_span(given ? given : &content), err);
}

static int decrypt_entry(const struct worktree *worktree, const char *filter, const char *path,
                         const char *entry, struct buf *content, char **plain_entry,
                         struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    buf_wipe(content);
    if (keyed_decrypt_blob(worktree, filter, path, entry_id(entry), content, err) < 0 ||
        keyed_identify(worktree, buf_span(content), &id, err) < 0)
        return -1;
    *plain_entry = xasprintf("%.*s%s", (int)(entry_id(entry) - entry), entry, id);
    return 0;
}

/* Only a file that is there already has a cover in the live runs that may not read it. */
static int update_any(struct worktree *worktree, const struct git *host,
                      const struct change *change, struct error *err)
{
    CLEANUP(strings_done) struct strings paths = {0};
    CLEANUP(refs_done) struct refs encrypted = {0};
    strings_add(&paths, change->path);
    if (keyed_any(worktree) &&
        (keyed_select(worktree, worktree->record.synced, &paths, &encrypted, err) < 0))
        return -1;
    const char *filter = refs_get(&encrypted, change->path);
    if (!filter || !keyed_has(worktree, filter))
        return update(worktree, host, change, NULL, err);
    if (!text_starts_with(change->old, "100"))
        return error_set(err, ERR_CONFLICT, "it is encrypted and new, so check it out on the host");
    bool stays = text_starts_with(change->new, "100");
    CLEANUP(buf_wipe) struct buf content = {0};
    CLEANUP(string_free) char *old = NULL;
    CLEANUP(string_free) char *new = NULL;
    if (decrypt_entry(worktree, filter, change->path, change->old, &content, &old, err) < 0 ||
        (stays &&
         decrypt_entry(worktree, filter, change->path, change->new, &content, &new, err) < 0))
        return -1;
    const struct change plain = {
        .path = change->path, .old = old, .new = stays ? new : change->new};
    return update(worktree, host, &plain, stays ? &content : NULL, err);
}

/* Appends the paths at which the branch differs from as much of its base as it holds. Sorted. */
static int list_own_changes(const struct worktree *worktree, const struct git *host,
                            struct strings *out, struct error *err)
{
    const char *tip = worktree->record.synced;
    CLEANUP(head_done) struct head base = {0};
    CLEANUP(string_free) char *fork = NULL;
    CLEANUP(changes_done) struct changes own = {0};
    if (base_branch_find(worktree, &base, err) < 0 ||
        (base.commit && git_ask(host, GIT_ARGS("merge-base", base.commit, tip), &fork, err) < 0))
        return -1;
    if (!fork)
        return error_set(err, ERR_NOT_FOUND, "the branch has no base");
    if (changes_between(host, fork, tip, &own, err) < 0)
        return -1;
    for (size_t i = 0; i < own.count; i++)
        strings_add(out, own.items[i].path);
    strings_sort_unique(out);
    return 0;
}

static int follow(struct worktree *worktree, const struct publish_authority *authority,
                  struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(changes_done) struct changes moved = {0};
    if (runner_host(worktree, &host, err) < 0 ||
        changes_between(&host, record->frozen_at[0] ? record->frozen_at : NULL, record->synced,
                        &moved, err) < 0)
        return -1;

    CLEANUP(strings_done) struct strings own = {0};
    bool knows_own = false;
    for (const struct change *change = moved.items; change < moved.items + moved.count; change++) {
        if (entry_is_gitlink(change->old) || entry_is_gitlink(change->new) ||
            (worktree->cache.settings.sparse &&
             !checkout_has(worktree->layout.root, change->path)) ||
            authority->may_write(authority->context, change->path))
            continue;
        if (!knows_own && list_own_changes(worktree, &host, &own, err) < 0)
            return -1;
        knows_own = true;
        if (!strings_sorted_contain(&own, change->path) &&
            update_any(worktree, &host, change, err) < 0)
            state_notice(worktree, "the base's change to %s is not in the worktree's file: %s",
                         change->path, err->message);
    }
    return 0;
}

void frozen_files_follow(struct worktree *worktree, const struct publish_authority *authority)
{
    struct record *record = &worktree->record;
    if (!record->frozen_at)
        return;
    struct error err;
    CLEANUP(string_free) char *checked_out = checkout_branch(&worktree->checkouts, worktree->admin);
    if (record->synced && optional_equal(checked_out, record->branch) &&
        follow(worktree, authority, &err) < 0)
        state_notice(worktree, "cannot update the files that git inside may not: %s", err.message);
    string_free(&record->frozen_at);
    if (record_save(worktree->layout.state, record, &err) < 0)
        state_notice(worktree, "%s", err.message);
}
