#include "executor/workspace/inherit/node_settings.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/checkout.h"

#define RADIX 36

static void add_base36(struct buf *out, unsigned number)
{
    if (number >= RADIX)
        add_base36(out, number / RADIX);
    buf_add_char(out, "0123456789abcdefghijklmnopqrstuvwxyz"[number % RADIX]);
}

static int keep_in_tmp(const struct inheritor *inheritor, const char *name,
                       struct manifest *manifest, struct error *err)
{
    CLEANUP(string_free) char *inside = path_join("/tmp", name);
    CLEANUP(string_free) char *kept = xconcat(inheritor->directory, "/tmp/", name);
    const struct mount *outer = manifest_find(manifest, manifest->mount_count, inside);
    if (!outer || outer->kind != MOUNT_SCRATCH || manifest_has_mount_below(manifest, inside))
        return 0;
    manifest_add(manifest, MOUNT_WRITE, inside, kept);
    return directory_make(kept, err);
}

int node_settings_add(const struct inheritor *inheritor, struct manifest *manifest,
                      struct error *err)
{
    if (!checkout_has(inheritor->origins->bounds.root, "package.json"))
        return 0;
    /* A new home has no note of the last look for an update, which would be refused aloud. */
    manifest_set_variable(manifest, "npm_config_update_notifier", "false");
    manifest_set_variable(manifest, "pnpm_config_update_notifier", "false");

    /* Jest and Node keep compiled code in /tmp, where each run would start without it. */
    CLEANUP(buf_done) struct buf jest = {0};
    buf_add_text(&jest, "jest_");
    add_base36(&jest, getuid());
    return keep_in_tmp(inheritor, jest.data, manifest, err) < 0
               ? -1
               : keep_in_tmp(inheritor, "node-compile-cache", manifest, err);
}
