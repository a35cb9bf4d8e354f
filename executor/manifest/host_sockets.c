#include "executor/manifest/host_sockets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

#define SOCKET_LIST "/proc/net/unix"
#define SOCKET_LIST_MAX_BYTES (64 << 20)

static char *find_usual_place(struct path_judge *judge)
{
    CLEANUP(string_free) char *runtime = xasprintf("/run/user/%u", geteuid());
    const char *places[] = {runtime, "/run", "/tmp", "/var/lib", judge->bounds.home};
    for (size_t i = 0; i < COUNT(places); i++)
        if (strcmp(places[i], judge->bounds.root) != 0 &&
            cursor_access(path_judge_look(judge, places[i])) > ACCESS_NONE)
            return xstrdup(places[i]);
    return NULL;
}

/* Not the worktree, in which the plan has covered each socket, nor what every run has. */
static bool is_granted_directory(const struct path_bounds *bounds, const struct mount *mount)
{
    if (!mount || (mount->kind != MOUNT_READ && mount->kind != MOUNT_WRITE) ||
        mount_is_moved(mount) || path_below(bounds->root, mount->path) ||
        manifest_is_system(mount->path))
        return false;
    return !bounds->toolchains || !strings_contain(&bounds->toolchains->paths, mount->path);
}

/* The kernel lists each socket of this network, with the path that it was given last in a line. */
static char *find_bound(const struct path_bounds *bounds, const struct manifest *manifest)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf list = {0};
    if (file_read(SOCKET_LIST, SOCKET_LIST_MAX_BYTES, &list, &ignored) < 0)
        return xstrdup("the granted directories");
    CLEANUP(strings_done) struct strings paths = {0};
    struct span rest = buf_span(&list);
    for (struct span line; span_next(&rest, '\n', &line);) {
        const char *gap = memmem(line.data, line.len, " /", 2);
        if (gap)
            strings_adopt(&paths, xstrndup(gap + 1, (size_t)(line.data + line.len - gap) - 1));
    }
    strings_sort_unique(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        CLEANUP(string_free) char *real = realpath(paths.items[i], NULL);
        if (real &&
            is_granted_directory(bounds, manifest_find(manifest, manifest->mount_count, real)))
            return TAKE(real);
    }
    return NULL;
}

char *host_sockets_find(struct path_judge *judge, const struct manifest *manifest)
{
    char *place = find_usual_place(judge);
    if (place)
        return place;
    for (size_t i = 0; i < manifest->mount_count; i++)
        if (is_granted_directory(&judge->bounds, &manifest->mounts[i]))
            return find_bound(&judge->bounds, manifest);
    return NULL;
}
