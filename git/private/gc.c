#include "git/private/gc.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define COMMAND_LINE_MAX_BYTES 65536

enum gc_activity gc_activity(const struct worktree *worktree)
{
    CLEANUP(string_free) char *holder = checkout_read_line(worktree->common, "gc.pid", "");
    int64_t pid = 0;
    if (!holder || !text_to_number((struct span){holder, strcspn(holder, " ")}, INT32_MAX, &pid))
        return GC_IDLE;
    CLEANUP(string_free) char *path = xasprintf("/proc/%d/cmdline", (int)pid);
    CLEANUP(buf_done) struct buf words = {0};
    struct error ignored;
    if (file_read(path, COMMAND_LINE_MAX_BYTES, &words, &ignored) < 0)
        return GC_IDLE;
    return memmem(buf_text(&words), words.len, "--prune=", strlen("--prune=")) ? GC_PRUNING
                                                                               : GC_PACKING;
}
