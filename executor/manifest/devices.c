#include "executor/manifest/devices.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/decide/devices.h"

static int by_name(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

void devices_add(struct path_judge *judge, struct manifest *manifest)
{
    FTS *walk = device_is_named(judge->grant, NULL)
                    ? fts_open((char *[]){DEVICES, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name)
                    : NULL;
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level > FTS_ROOTLEVEL && !device_is_hosts(entry->fts_path))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DEFAULT &&
                 (S_ISCHR(entry->fts_statp->st_mode) || S_ISBLK(entry->fts_statp->st_mode)) &&
                 cursor_access(path_judge_look(judge, entry->fts_path)) == ACCESS_WRITE)
            manifest_add(manifest, MOUNT_DEVICE, entry->fts_path, NULL);
    }
    fts_close(walk);
}
