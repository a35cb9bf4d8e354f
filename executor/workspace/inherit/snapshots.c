#include "executor/workspace/inherit/snapshots.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/checkout.h"
#include "tokens/secret.h"

#define ID_BYTES 8
#define ABOUT_MAX_BYTES (16 << 20)
/* Linux writes a file out within half a minute. */
#define ON_DISK_AFTER_S 120
#define LOWEST_PRIORITY 19

static char *name_for(const char *text)
{
    CLEANUP(string_free) char *hex = secret_hash_hex(span_of(text));
    return xstrndup(hex, (size_t)SECRET_ID_BYTES * 2);
}

char *snapshots_of(const char *writ_home, const char *repo)
{
    CLEANUP(string_free) char *name = name_for(repo);
    return xconcat(writ_home, "/" SNAPSHOTS_DIRECTORY "/", name);
}

int snapshots_lock(const char *store, const struct reporter *reporter, int *lock, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(store, SNAPSHOTS_LOCK);
    return directory_make(store, err) < 0 ? -1 : reporter_lock(reporter, path, lock, err);
}

static char *read_boot_id(void)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    (void)!file_read("/proc/sys/kernel/random/boot_id", 64, &text, &ignored);
    return xconcat("boot ", buf_text(&text));
}

/* Waiting for the disk would double the time of a copy, so a mark stays until that has passed. */
static bool is_sure(const struct snapshot *snapshot)
{
    struct stat status;
    CLEANUP(string_free) char *mark = path_join(snapshot->directory, "unwritten");
    if (lstat(mark, &status) < 0)
        return true;
    CLEANUP(string_free) char *made_in = link_read(snapshot->directory, "unwritten");
    CLEANUP(string_free) char *boot = read_boot_id();
    if (!made_in || strcmp(made_in, boot) != 0)
        return false;
    if (clock_now_s() - status.st_mtime > ON_DISK_AFTER_S)
        unlink(mark);
    return true;
}

bool snapshot_open(const char *store, const char *name, struct snapshot *out)
{
    struct error ignored;
    snapshot_done(out);
    out->directory = path_join(store, name);
    out->tree = path_join(out->directory, "tree");
    CLEANUP(string_free) char *about = path_join(out->directory, "about");
    CLEANUP(buf_done) struct buf text = {0};
    if (file_read(about, ABOUT_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &out->about, &ignored) < 0)
        snapshot_done(out);
    return out->about != NULL;
}

bool snapshot_find(const char *store, const char *key, struct snapshot *out)
{
    CLEANUP(string_free) char *link = name_for(key);
    CLEANUP(string_free) char *name = link_read(store, link);
    if (name && snapshot_open(store, name, out) && is_sure(out)) {
        /* For `writ gc`, which counts from the last use. */
        utimensat(AT_FDCWD, out->directory, NULL, 0);
        return true;
    }
    snapshot_done(out);
    return false;
}

int snapshot_begin(const char *store, struct snapshot *out, struct error *err)
{
    CLEANUP(string_free) char *id = secret_random_hex(ID_BYTES);
    snapshot_done(out);
    out->directory = path_join(store, id);
    out->tree = path_join(out->directory, "tree");
    out->about = json_pack("{s:I}", "began_s", (json_int_t)clock_now_s());
    return directory_make(out->directory, err);
}

int snapshot_publish(const char *store, const char *key, const struct snapshot *snapshot,
                     struct error *err)
{
    CLEANUP(string_free) char *link = name_for(key);
    CLEANUP(string_free) char *about = path_join(snapshot->directory, "about");
    CLEANUP(string_free) char *boot = read_boot_id();
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, snapshot->about);
    if (file_replace(about, buf_span(&text), FILE_CACHED, err) < 0)
        return -1;
    if (link_replace(snapshot->directory, "unwritten", boot) < 0 ||
        link_replace(store, link, path_name(snapshot->directory)) < 0)
        return error_errno(err, "cannot write in %s", store);
    return 0;
}

/* A quick look misses an edit deep in a large folder. This finds it, for the next worktree. */
static void audit(const struct snapshot *snapshot, int source)
{
    /* One serves all the workers that start together, and lets them start first. */
    CLEANUP(fd_close) int turn = open(snapshot->directory, O_RDONLY | O_CLOEXEC);
    if (flock(turn, LOCK_EX | LOCK_NB) < 0)
        return;
    sleep(1);
    fd_close(&turn);
    CLEANUP(folder_scan_done) struct folder_scan whole = folder_scan_take(source, SIZE_MAX);
    if (strcmp(whole.stamp, json_peek_text(snapshot->about, "whole")) != 0)
        (void)!link_replace(snapshot->directory, "stale", ".");
}

static void audit_aside(const struct snapshot *snapshot, int source)
{
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    if (fork() == 0) {
        int null = open("/dev/null", O_RDWR);
        int fds[] = {null, null, null, source};
        setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
        if (fds_arrange(fds, COUNT(fds)))
            audit(snapshot, COUNT(fds) - 1);
    }
    _exit(0);
}

static int make(const char *store, struct tree_copy copy, int source,
                const struct snapshot *earlier, struct snapshot *out, struct error *err)
{
    CLEANUP(folder_scan_done) struct folder_scan whole = folder_scan_take(source, SIZE_MAX);
    copy.earlier = earlier->tree;
    /* The clock that stamps files lags a little. */
    copy.earlier_began_s = json_integer_value(json_object_get(earlier->about, "began_s")) - 1;
    if (snapshot_begin(store, out, err) < 0 || tree_copy(&copy, source, out->tree, err) < 0)
        return -1;
    json_put(out->about, "quick", json_string(copy.scan->stamp));
    json_put(out->about, "whole", json_string(whole.stamp));
    json_put(out->about, "newest_s", json_integer(whole.newest_s));
    return 0;
}

int snapshot_of_folder(const char *store, const struct tree_copy *copy, int source,
                       struct snapshot *out, struct error *err)
{
    const struct folder_scan *scan = copy->scan;
    CLEANUP(string_free) char *key = xconcat(copy->skips ? "included " : "folder ", copy->name);
    CLEANUP(snapshot_done) struct snapshot earlier = {0};
    if (snapshot_find(store, key, &earlier) && !checkout_has(earlier.directory, "stale") &&
        strcmp(scan->stamp, json_peek_text(earlier.about, "quick")) == 0) {
        if (scan->entries >= FOLDER_SCAN_QUICK)
            audit_aside(&earlier, source);
        *out = earlier;
        earlier = (struct snapshot){0};
        return 0;
    }
    if (make(store, *copy, source, &earlier, out, err) == 0)
        return snapshot_publish(store, key, out, err);
    struct error it_waits_for_gc;
    if (out->directory)
        (void)!tree_remove(out->directory, &it_waits_for_gc);
    return -1;
}

void snapshot_withdraw(const char *directory)
{
    CLEANUP(string_free) char *about = path_join(directory, "about");
    unlink(about);
}

void snapshot_done(struct snapshot *snapshot)
{
    string_free(&snapshot->directory);
    string_free(&snapshot->tree);
    json_free(&snapshot->about);
}
