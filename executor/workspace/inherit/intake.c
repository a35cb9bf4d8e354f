#include "executor/workspace/inherit/intake.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/workspace/inherit/live_runs.h"
#include "executor/workspace/inherit/placing.h"
#include "executor/workspace/inherit/snapshots.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"
#include "jail/shared/mount_api.h"

struct intake {
    struct inheritor *inheritor;
    const char *source;
    bool is_frozen;  /* the source can serve as a snapshot */
    int64_t built_s; /* when the newest product of a build that has been taken was made */
};

/* A build must not take another checkout's product for that of this one's source. */
static void outdate_products(struct intake *intake)
{
    if (intake->built_s == 0)
        return;
    struct origins *origins = intake->inheritor->origins;
    const struct tracked *index = origins_index(origins);
    CLEANUP(fd_close) int root = open_without_links(AT_FDCWD, origins->bounds.root);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (size_t i = 0; i < index->count; i++) {
        struct stat status;
        const char *path = index->paths.data + index->files[i].path;
        if (beneath_stat(root, path, &status) && status.st_mtime <= intake->built_s)
            beneath_set_time(root, path, now);
    }
}

static int overlay_folder(struct intake *intake, const struct offer *offer,
                          const struct tree_copy *copy, int source, int64_t *newest_s,
                          struct error *err)
{
    struct inheritor *inheritor = intake->inheritor;
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(snapshot_done) struct snapshot snapshot = {0};
    if (intake->is_frozen)
        snapshot.tree = path_join(intake->source, offer->path);
    else if (snapshots_lock(inheritor->store, &inheritor->reporter, &lock, err) < 0 ||
             snapshot_of_folder(inheritor->store, copy, source, &snapshot, err) < 0)
        return -1;
    *newest_s = json_integer_value(json_object_get(snapshot.about, "newest_s"));
    if (overlays_add(inheritor->origins->state, offer->path, snapshot.tree,
                     offer->kind == OFFER_INCLUDED, err) < 0)
        return -1;
    overlays_read(inheritor->origins->state, &inheritor->overlays);
    return 0;
}

bool intake_must_wait(const struct inheritor *inheritor, const char *path)
{
    if (!live_runs_has_company(inheritor->live_runs))
        return false;
    reporter_notice(&inheritor->reporter, "%s comes once no other run is live in the worktree",
                    path);
    return true;
}

static bool is_small(const struct folder_scan *scan)
{
    return !scan->is_directory || (scan->is_whole && scan->entries <= INTAKE_SMALL_ENTRIES &&
                                   scan->bytes <= INTAKE_SMALL_BYTES);
}

static int bring(struct intake *intake, const struct offer *offer, struct error *err)
{
    struct inheritor *inheritor = intake->inheritor;
    const char *root = inheritor->origins->bounds.root;
    CLEANUP(string_free) char *path = path_join(intake->source, offer->path);
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, path);
    if (source < 0)
        return 0;
    CLEANUP(folder_scan_done) struct folder_scan scan = folder_scan_take(source, FOLDER_SCAN_QUICK);
    /* An install may be about to fill it. */
    if (scan.is_directory && scan.is_whole && scan.entries == 0)
        return 0;
    struct tree_copy copy = {offer->path, &inheritor->reporter,
                             offer->kind == OFFER_INCLUDED ? offers_withhold : NULL,
                             inheritor->origins, .scan = &scan};
    int64_t newest_s = scan.is_whole ? scan.newest_s : time(NULL);
    int result = 0;
    if (inheritor->can_overlay && !is_small(&scan) && !inheritor->only_looks) {
        result = overlay_folder(intake, offer, &copy, source, &newest_s, err);
    } else if (inheritor->only_looks || intake_must_wait(inheritor, offer->path)) {
        strings_add(&inheritor->put_off, offer->path);
        return 0;
    } else {
        placing_sweep(root, offer->path);
        copy.restatement = &(struct restatement){&inheritor->aliases, root};
        result = placing_copy(inheritor, root, copy, source, err);
    }
    if (result < 0)
        return -1;
    if (offer->kind != OFFER_PACKAGES)
        intake->built_s = MAX(intake->built_s, newest_s);
    strings_add(&inheritor->taken, offer->path);
    return 0;
}

static int take(struct intake *intake, const struct offer *offer, struct error *err)
{
    struct inheritor *inheritor = intake->inheritor;
    if (overlays_find(&inheritor->overlays, offer->path) ||
        placing_look(inheritor->origins->bounds.root, offer->path) == OCCUPANCY_TAKEN ||
        bring(intake, offer, err) == 0)
        return 0;
    /* Work can start without the rest, only slower. */
    if (err->code != ERR_STALE || offer->kind == OFFER_PACKAGES)
        return -1;
    reporter_notice(&inheritor->reporter, "%s is left for a later run, since it is being changed",
                    offer->path);
    strings_add(&inheritor->put_off, offer->path);
    return 0;
}

/* What has been taken before a failure is recorded too. */
static int finish(struct intake *intake, int result, struct error *err)
{
    struct error ignored;
    outdate_products(intake);
    strings_sort_unique(&intake->inheritor->taken);
    return inheritor_save(intake->inheritor, result < 0 ? &ignored : err) < 0 ? -1 : result;
}

static int take_new(struct intake *intake, const struct offers *offers, struct error *err)
{
    CLEANUP(strings_done) struct strings earlier = {0};
    strings_add_all(&earlier, &intake->inheritor->taken);
    for (size_t i = 0; i < offers->count; i++)
        if (!strings_sorted_contain(&earlier, offers->items[i].path) &&
            take(intake, &offers->items[i], err) < 0)
            return -1;
    return 0;
}

void intake_forget_lost(struct inheritor *inheritor)
{
    for (size_t i = inheritor->overlays.count; i-- > 0;) {
        const struct overlay *overlay = &inheritor->overlays.items[i];
        if (access(overlay->lower, F_OK) == 0 || errno != ENOENT ||
            (overlay->is_included && overlay_has_changes(overlay)))
            continue;
        reporter_notice(&inheritor->reporter, "%s starts anew, since its snapshot has been deleted",
                        overlay->path);
        CLEANUP(strings_done) struct strings earlier = inheritor->taken;
        inheritor->taken = (struct strings){0};
        for (size_t j = 0; j < earlier.count; j++)
            if (strcmp(earlier.items[j], overlay->path) != 0)
                strings_add(&inheritor->taken, earlier.items[j]);
        string_free(&inheritor->rules_stamp);
        overlay_drop(overlay);
    }
    if (!inheritor->rules_stamp)
        overlays_read(inheritor->origins->state, &inheritor->overlays);
}

/* The worktree's index tells where it has packages. True if that had to be read again. */
static bool watch_packages(struct inheritor *inheritor)
{
    struct stamp stamp;
    CLEANUP(string_free)
    char *index = path_join(worktree_admin(inheritor->origins->worktree), "index");
    stamp_start(&stamp);
    stamp_add_file(&stamp, AT_FDCWD, index);
    CLEANUP(string_free) char *now = stamp_finish(&stamp);
    if (optional_equal(now, inheritor->index_stamp))
        return false;
    string_free(&inheritor->index_stamp);
    inheritor->index_stamp = TAKE(now);
    strings_done(&inheritor->watched);
    offers_list_places(origins_index(inheritor->origins), &inheritor->watched);
    return true;
}

int intake_from_main(struct inheritor *inheritor, struct error *err)
{
    const char *main = inheritor_main(inheritor);
    if (!main || inheritor->declines)
        return 0;
    bool watches_more = watch_packages(inheritor);
    CLEANUP(string_free) char *rules = offers_stamp_rules(inheritor->origins, main);
    CLEANUP(string_free) char *directories = offers_stamp_directories(main, &inheritor->watched);
    bool same_rules = optional_equal(rules, inheritor->rules_stamp);
    if (same_rules && optional_equal(directories, inheritor->directories_stamp))
        return watches_more ? inheritor_save(inheritor, err) : 0;

    CLEANUP(offers_done) struct offers offers = {0};
    struct offer_search search = {inheritor->origins, main, &inheritor->reporter,
                                  .only = same_rules ? &inheritor->watched : NULL};
    if (offers_find(&search, &offers, err) < 0)
        return -1;
    struct intake intake = {inheritor, .source = main};
    int result = take_new(&intake, &offers, err);
    if (result == 0 && inheritor->put_off.count == 0) {
        string_free(&inheritor->rules_stamp);
        string_free(&inheritor->directories_stamp);
        inheritor->rules_stamp = TAKE(rules);
        inheritor->directories_stamp = TAKE(directories);
    }
    return finish(&intake, result, err);
}

static int make_room(struct inheritor *inheritor, const struct offer *offer, struct error *err)
{
    const struct overlay *overlay = overlays_find(&inheritor->overlays, offer->path);
    if (offer->kind == OFFER_INCLUDED)
        return 0;
    if (overlay && strcmp(overlay->path, offer->path) == 0) {
        overlay_drop(overlay);
        overlays_read(inheritor->origins->state, &inheritor->overlays);
    }
    if (tracked_has_below(origins_index(inheritor->origins), offer->path))
        return 0;
    return placing_clear(inheritor, inheritor->origins->bounds.root, offer->path, err);
}

int intake_from_result(struct inheritor *inheritor, const char *tree, const struct offers *offers,
                       int64_t newest_s, struct error *err)
{
    struct intake intake = {inheritor, tree, .is_frozen = true};
    int result = 0;
    for (const struct offer *offer = offers->items;
         result == 0 && offer < offers->items + offers->count; offer++) {
        result = make_room(inheritor, offer, err) < 0 ? -1 : take(&intake, offer, err);
        if (offer->kind != OFFER_PACKAGES)
            intake.built_s = newest_s;
    }
    inheritor->result_is_due = result < 0;
    return finish(&intake, result, err);
}

struct unfolding {
    const struct overlay *overlay;
    struct path_judge *judge;
    int upper;
};

static bool is_runs_and_obeyed(void *context, const char *path)
{
    const struct unfolding *unfolding = context;
    CLEANUP(string_free) char *absolute = path_join(unfolding->judge->bounds.root, path);
    return cursor_obeyed(path_judge_look(unfolding->judge, absolute)) &&
           beneath_has(unfolding->upper, path_below(unfolding->overlay->path, path));
}

int intake_unfold(struct inheritor *inheritor, const struct overlay *overlay, int view,
                  struct path_judge *judge, struct error *err)
{
    const char *root = inheritor->origins->bounds.root;
    CLEANUP(fd_close) int upper = open_without_links(AT_FDCWD, overlay->upper);
    struct tree_copy copy = {overlay->path, .skips = is_runs_and_obeyed,
                             .context = &(struct unfolding){overlay, judge, upper},
                             .restatement = &(struct restatement){&inheritor->aliases, root}};
    if (placing_copy(inheritor, root, copy, view, err) < 0)
        return -1;
    overlay_drop(overlay);
    return 0;
}
