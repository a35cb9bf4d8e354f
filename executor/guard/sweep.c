#include "executor/guard/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/manifest/tree_walk.h"
#include "git/worktree.h"
#include "jail/shared/mount_api.h"

#define RECORD_MAX_BYTES (64 << 20)

/*
 * A record is a series of NUL-terminated entries, each a tag and then a path or a pattern. It only
 * grows, and its run holds a lock on it.
 */
enum { TAG_WRITABLE = 'w', TAG_EXISTING = 'e', TAG_DENY = 'd', TAG_RESERVED = 'r' };

struct guard {
    char *state;
    char *run_id;
    char *path;
    int fd;
    struct buf record;
};

static struct guard *guard_new(const char *state, const char *run_id)
{
    struct guard *guard = xcalloc(1, sizeof(*guard));
    *guard = (struct guard){xstrdup(state),
                            xstrdup(run_id),
                            xasprintf("%s/" WORKTREE_GUARDS "/%s", state, run_id),
                            -1,
                            {0}};
    return guard;
}

static void note(struct buf *record, char tag, const char *text)
{
    buf_add_char(record, tag);
    buf_add_text(record, text);
    buf_add_char(record, '\0');
}

/* A long run sees many versions of the policy, and most of their rules are the same. */
static void note_if_new(struct buf *record, const struct strings *noted, char tag, const char *text)
{
    CLEANUP(string_free) char *entry = xconcat(((char[]){tag, '\0'}), text);
    if (!strings_sorted_contain(noted, entry))
        note(record, tag, text);
}

static int save_from(struct guard *guard, size_t offset, const struct plan *plan, struct error *err)
{
    CLEANUP(strings_done) struct strings noted = {0};
    struct span saved = {guard->record.data, offset};
    for (struct span entry; span_next(&saved, '\0', &entry);)
        strings_add_span(&noted, entry);
    strings_sort_unique(&noted);

    for (size_t i = 0; i < plan->rules.count; i++) {
        const struct path_rule *rule = &plan->rules.items[i];
        /* Later, a link may be the command's own, and must not condemn what it points to. */
        if (offset > 0 && rule->hops > 0)
            continue;
        if (rule->role == ROLE_DENY_READ || rule->role == ROLE_DENY_WRITE)
            note_if_new(&guard->record, &noted, TAG_DENY, rule->pattern);
        if (rule->role == ROLE_RESERVED)
            note_if_new(&guard->record, &noted, TAG_RESERVED, rule->pattern);
    }
    struct span news = {guard->record.data + offset, guard->record.len - offset};
    return fd_write_all(guard->fd, news, err) < 0 ? error_wrap(err, "%s", guard->path) : 0;
}

int guard_begin(const char *state, const char *run_id, const struct plan *plan, struct guard **out,
                struct error *err)
{
    CLEANUP(guard_free) struct guard *guard = guard_new(state, run_id);
    CLEANUP(string_free) char *directory = path_parent(guard->path);
    if (directory_make(directory, err) < 0)
        return -1;
    guard->fd = open(guard->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (guard->fd < 0 || flock(guard->fd, LOCK_EX) < 0)
        return error_errno(err, "cannot create %s", guard->path);

    /* What exists comes first, so that a record cut short never condemns it. */
    for (size_t i = 0; i < plan->denied.count; i++)
        note(&guard->record, TAG_EXISTING, plan->denied.items[i]);
    for (size_t i = 0; i < plan->writable.count; i++)
        note(&guard->record, TAG_WRITABLE, plan->writable.items[i]);
    if (save_from(guard, 0, plan, err) < 0)
        return -1;
    *out = TAKE(guard);
    return 0;
}

int guard_update(struct guard *guard, const struct plan *plan, struct error *err)
{
    return save_from(guard, guard->record.len, plan, err);
}

/* The command may have taken away our right to change a directory, which is ours to give back. */
static bool unlock_directory(const char *path)
{
    struct stat status;
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    CLEANUP(string_free) char *self = xasprintf("/proc/self/fd/%d", fd);
    return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) && (~status.st_mode & S_IRWXU) &&
           chmod(self, status.st_mode | S_IRWXU) == 0;
}

static int move_aside(const struct guard *guard, const char *path, struct guard_listener listener,
                      struct error *err)
{
    CLEANUP(string_free)
    char *place = xasprintf("%s/aside/%s%s", guard->state, guard->run_id, path);
    CLEANUP(string_free) char *shelf = path_parent(place);
    CLEANUP(string_free) char *directory = path_parent(path);
    const char *name = path_name(path);
    unlock_directory(directory);
    unlock_directory(path);
    CLEANUP(fd_close) int parent = open_without_links(AT_FDCWD, directory);

    struct error ignored;
    if (parent < 0 || directory_make(shelf, &ignored) < 0 ||
        renameat2(parent, name, AT_FDCWD, place, RENAME_NOREPLACE) < 0) {
        /* On another file system it stays, under a name that no tool obeys and nobody foresaw. */
        free(place);
        place = xasprintf("%s/writ-aside-%08x%08x-%.200s.denied", directory, randombytes_random(),
                          randombytes_random(), name);
        if (parent < 0 || renameat(parent, name, parent, path_name(place)) < 0)
            return errno == ENOENT ? 0 /* another run's sweep came first */
                                   : error_errno(err, "cannot move the denied path %s aside", path);
    }
    listener.moved(listener.context, path, place);
    return 0;
}

/* Walks again for as long as that opens a directory which was closed during the run. */
static void search(const struct path_rules *rules, struct listings *listings, const char *top,
                   const struct strings *existing, struct strings *newcomers)
{
    CLEANUP(survey_done) struct survey survey = {.listings = listings};
    bool opened = true;
    for (int walks = 0; opened && walks <= SURVEY_MAX_DEPTH; walks++) {
        survey_done(&survey);
        survey_walk(&survey, rules, top);
        opened = false;
        for (size_t i = 0; i < survey.closed.count; i++)
            if (!strings_sorted_contain(existing, survey.closed.items[i]))
                opened |= unlock_directory(survey.closed.items[i]);
    }
    for (size_t i = 0; i < survey.denied.count; i++)
        if (!strings_sorted_contain(existing, survey.denied.items[i]))
            strings_add(newcomers, survey.denied.items[i]);
}

static void find_newcomers(const struct guard *guard, struct strings *newcomers)
{
    struct span record = buf_span(&guard->record);
    CLEANUP(strings_done) struct strings writable = {0};
    CLEANUP(strings_done) struct strings existing = {0};
    CLEANUP(path_rules_done) struct path_rules rules = {0};
    while (record.len > 0 && record.data[record.len - 1] != '\0')
        record.len--;
    for (struct span entry; span_next(&record, '\0', &entry) && entry.len > 1;) {
        char *text = (char *)entry.data + 1;
        if (entry.data[0] == TAG_WRITABLE || entry.data[0] == TAG_EXISTING)
            strings_add(entry.data[0] == TAG_WRITABLE ? &writable : &existing, text);
        else
            path_rules_add(&rules,
                           (struct path_rule){.role = entry.data[0] == TAG_DENY ? ROLE_DENY_READ
                                                                                : ROLE_RESERVED,
                                              .pattern = text});
    }
    strings_sort_unique(&existing);

    CLEANUP(listings_free) struct listings *listings = listings_load(guard->state);
    for (size_t i = 0; i < writable.count; i++)
        search(&rules, listings, writable.items[i], &existing, newcomers);
}

int guard_sweep(struct guard *guard, struct guard_listener listener, struct error *err)
{
    CLEANUP(strings_done) struct strings newcomers = {0};
    find_newcomers(guard, &newcomers);
    /* One that cannot be moved must not shelter the others. */
    int result = 0;
    for (size_t i = 0; i < newcomers.count; i++)
        if (move_aside(guard, newcomers.items[i], listener, err) < 0)
            result = -1;
    if (result == 0)
        unlink(guard->path);
    return result;
}

int guard_recover(const char *state, struct guard_listener listener, struct error *err)
{
    CLEANUP(string_free) char *directory = path_join(state, WORKTREE_GUARDS);
    CLEANUP(strings_done) struct strings runs = {0};
    if (directory_list(directory, &runs, err) < 0)
        return -1;
    for (size_t i = 0; i < runs.count; i++) {
        CLEANUP(guard_free) struct guard *guard = guard_new(state, runs.items[i]);
        guard->fd = open(guard->path, O_RDONLY | O_CLOEXEC);
        /* A locked record is a live run's, an empty one will be, and an unlinked one is done. */
        struct stat status;
        if (guard->fd < 0 || flock(guard->fd, LOCK_EX | LOCK_NB) < 0 ||
            fstat(guard->fd, &status) < 0 || status.st_size == 0 || status.st_nlink == 0)
            continue;
        if (fd_read_all(guard->fd, RECORD_MAX_BYTES, &guard->record, err) < 0 ||
            guard_sweep(guard, listener, err) < 0)
            return -1;
    }
    return 0;
}

void guard_free(struct guard **guard)
{
    if (!*guard)
        return;
    free((*guard)->state);
    free((*guard)->run_id);
    free((*guard)->path);
    fd_close(&(*guard)->fd);
    buf_done(&(*guard)->record);
    free(TAKE(*guard));
}
