#include "executor/guard/late_secrets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/guard/authorship.h"
#include "executor/guard/late_mounts.h"
#include "executor/guard/layering.h"
#include "executor/manifest/plan.h"
#include "executor/manifest/tree_walk.h"
#include "jail/shared/mount_api.h"

/* Without a watch on every directory, looking takes at most a twentieth of the time. */
#define ROUND_PAUSE_MS 1000
#define PAUSE_FACTOR 20

/* Far more than the kernel queues. */
#define CATCH_UP_MAX_READS 256

/* Git would stop at a file that it cannot read. */
static void hide_from_git(struct guard *guard, const char *path)
{
    const char *relative = path_below(guard->origins->bounds.root, path);
    if (!relative)
        return;
    worktree_exclude(guard->origins->worktree, relative);
    if (origins_blob(guard->origins, path).len > 0)
        worktree_hide_tracked(guard->origins->worktree, relative);
}

static void add_cover(struct guard *guard, const char *path, bool blanks)
{
    struct error ignored;
    struct manifest *covers = &guard->covers;
    CLEANUP(string_free) char *blank = path_join(guard->origins->state, PLAN_BLANK);
    if (manifest_find(covers, covers->mount_count, path))
        return;
    if (blanks && plan_make_blank(blank, &ignored) == 0)
        manifest_add(covers, MOUNT_READ, path, blank);
    else
        manifest_add(covers, MOUNT_HIDE, path, NULL);
}

/* All at once: with a process for each, quick saves would leave no time for the command's calls. */
static void mount_covers(struct guard *guard)
{
    struct manifest *covers = &guard->covers;
    /* The run ends with its guard, which is better than one that can read the file. */
    if (covers->mount_count > 0 && late_mounts_add(guard->call_context, covers) < 0 &&
        errno != ENOENT) {
        supervisor_link_notice(&guard->supervisor_link, "cannot hide %s: %s",
                               covers->mounts[0].path, strerror(errno));
        _exit(1);
    }
    manifest_done(covers);
}

static void cover(struct guard *guard, const char *path, bool blanks)
{
    struct stat status;
    CLEANUP(fd_close) int inside = open_without_links(guard->call_context->view.root, path + 1);
    CLEANUP(fd_close) int hosts = open_without_links(AT_FDCWD, path);
    /* An empty file hides nothing, and the run that has just made it may not have said so yet. */
    if (!fds_are_same_file(inside, hosts) || fstat(hosts, &status) < 0 ||
        (S_ISREG(status.st_mode) && status.st_size == 0))
        return;
    if (!path_below(guard->origins->bounds.root, path) && tree_walk_needs_no_cover(AT_FDCWD, path))
        return;

    if (guard->call_context->mounts >= 0)
        add_cover(guard, path, blanks && S_ISREG(status.st_mode));
    if (guard->undo_set_name && !strings_contain(&guard->covered, path))
        strings_add(&guard->covered, path);
    if (!blanks)
        hide_from_git(guard, path);
}

/* True for a directory that is to be looked through. */
static bool review(struct guard *guard, const char *path, bool may_be_directory)
{
    const struct path_rule *denial = path_judge_look(guard->judge, path)->read_denial;
    if (denial) {
        /* A deny on a link holds at its target. */
        CLEANUP(string_free) char *target = realpath(path, NULL);
        if (target)
            cover(guard, target, denial->blanks);
    } else if (may_be_directory && path_judge_denies_below(guard->judge, ACTION_READ, path)) {
        strings_add(&guard->watches.unseen, path);
        return true;
    }
    return false;
}

void late_secrets_begin(struct guard *guard)
{
    struct watches *watches = &guard->watches;
    const struct manifest *manifest = guard->manifest;
    strings_done(&watches->unseen);
    outliner_begin(&guard->outliner, &guard->judge->rules);
    watches->has_gaps = false;
    watches->began_ms = clock_steady_ms();
    /* Where nothing is mounted, each read is judged, and only git needs to be told. */
    if (guard->call_context->mounts < 0 && worktree_admin(guard->origins->worktree))
        strings_add(&watches->unseen, guard->origins->bounds.root);
    for (size_t i = 0; i < manifest->mount_count && guard->call_context->mounts >= 0; i++) {
        const struct mount *mount = &manifest->mounts[i];
        if (mount_is_bound(mount) && !mount_is_moved(mount) &&
            path_judge_denies_below(guard->judge, ACTION_READ, mount->path))
            strings_add(&watches->unseen, mount->path);
    }
}

int late_secrets_timeout_ms(const struct guard *guard)
{
    const struct watches *watches = &guard->watches;
    return watches->unseen.count > 0 ? 0
           : watches->has_gaps       ? clock_timeout_ms(watches->next_round_ms)
                                     : -1;
}

static void look_through(struct guard *guard, const char *path)
{
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int place = open_without_links(AT_FDCWD, path);
    CLEANUP(dir_close)
    DIR *directory = fd_is_directory(place) ? opendir(fd_path(place, self)) : NULL;
    outliner_note_directory(&guard->outliner, path,
                            directory && watches_add_directory(&guard->watches, path));
    if (!directory)
        return;

    CLEANUP(buf_done) struct buf below = {0};
    buf_printf(&below, "%s/", path);
    size_t prefix_len = below.len;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        buf_truncate(&below, prefix_len);
        buf_add_text(&below, entry->d_name);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        bool goes_on =
            review(guard, below.data, entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
        outliner_note_entry(&guard->outliner, below.data, entry->d_type, goes_on);
    }
}

void late_secrets_work(struct guard *guard)
{
    struct watches *watches = &guard->watches;
    struct strings *unseen = &watches->unseen;
    if (late_secrets_timeout_ms(guard) != 0)
        return;
    if (unseen->count == 0) {
        late_secrets_begin(guard);
        return;
    }
    CLEANUP(string_free) char *path = TAKE(unseen->items[unseen->count - 1]);
    unseen->count--;
    look_through(guard, path);
    mount_covers(guard);
    if (unseen->count == 0 && watches->began_ms) {
        int64_t now_ms = clock_steady_ms();
        watches->next_round_ms =
            now_ms + ROUND_PAUSE_MS + PAUSE_FACTOR * (now_ms - watches->began_ms);
        watches->began_ms = 0;
    }
}

static void hear_in_directory(struct guard *guard, const struct watch *watch,
                              const struct inotify_event *event)
{
    bool is_directory = event->mask & IN_ISDIR;
    if (event->len == 0 || (event->mask & IN_ATTRIB && !is_directory))
        return;
    CLEANUP(string_free) char *path = path_join(watch->path, event->name);
    if (event->mask & IN_ATTRIB) {
        outliner_note_directory(&guard->outliner, path, true);
        return;
    }
    bool goes_on = !layering_hear(guard, path) && review(guard, path, is_directory);
    if (!(event->mask & IN_CLOSE_WRITE))
        outliner_note_entry(&guard->outliner, path, is_directory ? DT_DIR : DT_UNKNOWN, goes_on);
}

static void hear(void *context, struct watch *watch, const struct inotify_event *event)
{
    struct guard *guard = context;
    if (!watch) {
        late_secrets_begin(guard);
    } else if (!watch->file) {
        hear_in_directory(guard, watch, event);
    } else if (authorship_hear_close(guard, watch) && guard->call_context->mounts >= 0) {
        review(guard, watch->path, false);
    }
}

bool late_secrets_hear(struct guard *guard)
{
    bool heard = watches_read(&guard->watches, hear, guard);
    mount_covers(guard);
    return heard;
}

void late_secrets_catch_up(struct guard *guard)
{
    /* A program on the host that never stops writing must not hold us here. */
    for (int i = 0; i < CATCH_UP_MAX_READS && late_secrets_hear(guard); i++)
        continue;
    if (guard->watches.has_gaps)
        late_secrets_begin(guard);
    while (guard->watches.unseen.count > 0)
        late_secrets_work(guard);
}

void late_secrets_send_outline(struct guard *guard, int socket)
{
    if (guard->watches.has_gaps)
        return;
    if (outliner_prepare(&guard->outliner, guard->origins->bounds.root)) {
        guard->watches.hears_modes = true;
        late_secrets_begin(guard);
    }
    late_secrets_catch_up(guard);
    outliner_answer(&guard->outliner, socket);
}

bool late_secrets_is_unlistable(const char *path)
{
    CLEANUP(fd_close) int place = open_without_links(AT_FDCWD, path);
    return fd_is_directory(place) && faccessat(AT_FDCWD, path, R_OK | X_OK, AT_EACCESS) < 0;
}

void late_secrets_cover(struct guard *guard, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (late_secrets_is_unlistable(paths->items[i]))
            cover(guard, paths->items[i], false);
        else
            review(guard, paths->items[i], false);
    mount_covers(guard);
}

static bool is_covered_for_nothing(struct guard *guard, const char *path)
{
    struct stat status;
    CLEANUP(fd_close) int inside = open_without_links(guard->call_context->view.root, path + 1);
    CLEANUP(fd_close) int hosts = open_without_links(AT_FDCWD, path);
    return fstat(hosts, &status) == 0 && S_ISREG(status.st_mode) &&
           !fds_are_same_file(inside, hosts) && origins_blob(guard->origins, path).len > 0 &&
           !path_judge_look(guard->judge, path)->read_denial;
}

const char *late_secrets_find_needless_cover(struct guard *guard)
{
    const struct manifest *manifest = guard->manifest;
    for (size_t i = 0; i < manifest->mount_count; i++)
        if (manifest->mounts[i].kind == MOUNT_HIDE &&
            is_covered_for_nothing(guard, manifest->mounts[i].path))
            return manifest->mounts[i].path;
    for (size_t i = 0; i < guard->covered.count; i++)
        if (is_covered_for_nothing(guard, guard->covered.items[i]))
            return guard->covered.items[i];
    return NULL;
}
