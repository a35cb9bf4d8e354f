#include "executor/backends/landlock/rules.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/jail_input.h"
#include "executor/backends/landlock/view.h"
#include "executor/backends/spool.h"
#include <fcntl.h>

/* Not /dev/pts, which holds the user's other terminals. */
static const char *const devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                      "/dev/urandom", "/dev/tty",  "/dev/ptmx", "/dev/pts/ptmx"};

/* In /proc, the kernel keeps the memory, variables and files of processes outside the domain. */
static int open_with_baseline(int *rules, struct error *err)
{
    if (landlock_open_on_host(rules, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(devices); i++)
        if (landlock_allow_path(*rules, devices[i], LANDLOCK_DEVICE, err) < 0)
            return -1;
    if (landlock_allow_path(*rules, "/proc", LANDLOCK_READ, err) < 0)
        return -1;
    return landlock_allow_streams(*rules, err);
}

int rules_for_warden(const struct manifest *host, const char *spool, int *rules, struct error *err)
{
    if (open_with_baseline(rules, err) < 0)
        return -1;
    for (const struct mount *mount = host->mounts; mount < host->mounts + host->mount_count;
         mount++)
        if ((mount_is_bound(mount) || mount->kind == MOUNT_DEVICE) &&
            landlock_allow_path(*rules, mount->path, landlock_access_for(mount->kind), err) < 0)
            return -1;
    for (size_t i = 0; i < host->cgroups.count; i++) {
        CLEANUP(string_free) char *group = NULL;
        if (file_real_path(host->cgroups.items[i], &group, err) < 0 ||
            landlock_allow_path(*rules, group, LANDLOCK_DEVICE, err) < 0)
            return -1;
    }
    CLEANUP(string_free) char *parent = path_parent(spool);
    CLEANUP(string_free) char *aliases = NULL;
    if (file_real_path(SPOOL_ALIASES, &aliases, err) < 0 ||
        landlock_allow_path(*rules, aliases, LANDLOCK_PRUNE, err) < 0 ||
        landlock_allow_path(*rules, parent, LANDLOCK_PRUNE, err) < 0 ||
        landlock_allow_path(*rules, spool, LANDLOCK_LIST, err) < 0)
        return -1;
    return landlock_allow_path(*rules, "/dev/pts", LANDLOCK_DEVICE, err);
}

static int allow_all(const struct strings *paths, enum landlock_access access, int rules,
                     struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        CLEANUP(fd_close) int fd = open(paths->items[i], O_PATH | O_CLOEXEC);
        if (fd >= 0 && landlock_allow(rules, fd, access, err) < 0)
            return -1;
    }
    return 0;
}

int rules_for_change_judge(const struct change_judge *change_judge, int rules, struct error *err)
{
    return allow_all(&change_judge->readable, LANDLOCK_READ, rules, err) < 0
               ? -1
               : allow_all(&change_judge->writable, LANDLOCK_WRITE, rules, err);
}

static void allow(const char *path, enum landlock_access access, struct jail_manifest *out)
{
    jail_manifest_add(out, (struct step){STEP_ALLOW, access, .path = (char *)path});
}

/*
 * Gives `path` the access that holds for all below it, and the rest to its entries one by one.
 * `given` is what it has from the directories above.
 */
static void allow_around_denies(const struct manifest *host, const struct mount *mount,
                                const char *path, enum access given, struct jail_manifest *out)
{
    enum access floor = view_floor(host, path);
    if (floor == view_access(host, path) || (mount->guarded && floor == ACCESS_READ)) {
        allow(path, landlock_access_in(mount), out);
        return;
    }
    if (floor > given)
        allow(path, LANDLOCK_READ, out);

    /* What gets no rule is still reached through the warden. */
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(path, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *entry = path_join(path, names.items[i]);
        if (manifest_find(host, host->mount_count, entry) == mount)
            allow_around_denies(host, mount, entry, floor, out);
    }
}

void rules_for_command(const struct manifest *host, struct jail_manifest *out)
{
    for (size_t i = 0; i < COUNT(devices); i++)
        allow(devices[i], LANDLOCK_DEVICE, out);
    allow("/proc", LANDLOCK_READ, out);
    for (const struct mount *mount = host->mounts; mount < host->mounts + host->mount_count;
         mount++)
        if (mount_is_bound(mount) || mount->kind == MOUNT_DEVICE)
            allow_around_denies(host, mount, mount->path, ACCESS_NONE, out);
}
