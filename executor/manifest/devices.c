#include "executor/manifest/devices.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/decide/devices.h"

static void add_below(struct path_judge *judge, const char *directory, struct manifest *manifest)
{
    struct error closed;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, &closed) < 0)
        return;
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        if (!device_is_hosts(path) || lstat(path, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode))
            add_below(judge, path, manifest);
        else if ((S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) &&
                 cursor_access(path_judge_look(judge, path)) == ACCESS_WRITE)
            manifest_add(manifest, MOUNT_DEVICE, path, NULL);
    }
}

void devices_add(struct path_judge *judge, struct manifest *manifest)
{
    if (device_is_named(judge->grant, NULL))
        add_below(judge, DEVICES, manifest);
}
