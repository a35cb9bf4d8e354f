#include "executor/session/mounts.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/guard/late_secrets.h"

void session_stamp_file(struct stamp *stamp, const char *path, bool is_covered)
{
    struct statx file = {0};
    statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &file);
    /* A cover falls off a removed file, whose number the next one can then get. */
    struct statx_timestamp born = file.stx_mask & STATX_BTIME ? file.stx_btime : file.stx_ctime;
    const uint64_t facts[] = {file.stx_dev_major, file.stx_dev_minor, file.stx_ino,
                              is_covered ? (uint64_t)born.tv_sec : 0,
                              is_covered ? born.tv_nsec : 0};
    stamp_add(stamp, (struct span){(const char *)facts, sizeof(facts)});
}

static bool is_cover(const struct session_subject *subject, const struct mount *mount)
{
    return mount->kind == MOUNT_HIDE ||
           (mount->kind == MOUNT_READ && path_below(subject->setting->state, mount->source));
}

enum mount_maker { MADE_BY_NOBODY, MADE_BY_GUARD, MADE_BY_SANDBOX };

static enum mount_maker find_maker(const struct session_subject *subject, const struct mount *mount)
{
    const struct plan *plan = subject->plan;
    /* Without the guard, needs.c compares the covers as a whole. */
    if ((!mount_is_bound(mount) && mount->kind != MOUNT_HIDE && mount->kind != MOUNT_DEVICE) ||
        strings_sorted_contain(&plan->covered, mount->path))
        return MADE_BY_NOBODY;
    if (!is_cover(subject, mount))
        return MADE_BY_SANDBOX;

    struct stat status = {0};
    lstat(mount->path, &status);
    bool is_denied = path_judge_look(plan->judge, mount->path)->read_denial != NULL;
    /* It may be an earlier command that listens there. */
    if (S_ISSOCK(status.st_mode) && !is_denied)
        return MADE_BY_NOBODY;
    bool can_cover = subject->setting->guarded && !subject->backend->in_place;
    bool is_secret = is_denied && (mount->kind == MOUNT_HIDE ||
                                   strcmp(path_name(mount->source), PLAN_BLANK) == 0);
    return can_cover && (is_secret || late_secrets_is_unlistable(mount->path)) ? MADE_BY_GUARD
                                                                               : MADE_BY_SANDBOX;
}

static json_t *describe(const struct session_subject *subject, const struct mount *mount)
{
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add(&stamp, (struct span){(const char *)&mount->kind, sizeof(mount->kind)});
    session_stamp_file(&stamp, mount->path, is_cover(subject, mount));
    if (mount_is_moved(mount))
        session_stamp_file(&stamp, mount->source, false);
    CLEANUP(string_free) char *digest = stamp_finish(&stamp);
    CLEANUP(string_free)
    char *entry = xasprintf("%.*s%s", SESSION_STAMP_DIGITS, digest, mount->path);
    return json_bytes(entry);
}

json_t *session_list_mounts(const struct session_subject *subject)
{
    const struct manifest *manifest = &subject->plan->manifest;
    json_t *list = json_array();
    for (size_t i = 0; i < manifest->mount_count; i++)
        if (find_maker(subject, &manifest->mounts[i]) == MADE_BY_SANDBOX)
            json_array_append_new(list, describe(subject, &manifest->mounts[i]));

    /* Their mount points were made after the session's plan, and a command's plan meets them. */
    for (size_t i = 0; subject->overlay_mounts && i < subject->overlay_mounts->count; i++) {
        char *path = subject->overlay_mounts->items[i].path;
        json_array_append_new(list, describe(subject, &(struct mount){MOUNT_READ, path, path, 0}));
        json_array_append_new(list, describe(subject, &(struct mount){MOUNT_WRITE, path, path, 0}));
    }
    return list;
}

json_t *session_list_hidden(const struct session_subject *subject)
{
    const struct manifest *manifest = &subject->plan->manifest;
    json_t *list = json_array();
    for (size_t i = 0; i < manifest->mount_count; i++)
        if (find_maker(subject, &manifest->mounts[i]) == MADE_BY_GUARD)
            json_array_append_new(list, json_bytes(manifest->mounts[i].path));
    return list;
}
