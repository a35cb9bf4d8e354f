#include "git/private/sync/late_hidden.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/private.h"
#include "git/private/sync/index.h"

/* In the state directory, while it has a link whose text is a path. */
#define QUEUE "late-hidden"

void late_hidden_queue(const struct worktree *worktree, const char *relative)
{
    CLEANUP(string_free) char *queue = path_join(worktree->layout.state, QUEUE);
    CLEANUP(string_free)
    char *note = xasprintf("%s/%08x%08x", queue, randombytes_random(), randombytes_random());
    while ((mkdir(queue, 0700) == 0 || errno == EEXIST) && symlink(relative, note) < 0 &&
           errno == ENOENT)
        continue;
}

bool late_hidden_is_waiting(const struct worktree *worktree)
{
    return faccessat(worktree->state_fd, QUEUE, F_OK, 0) == 0;
}

int late_hidden_apply(struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *queue = path_join(worktree->layout.state, QUEUE);
    CLEANUP(strings_done) struct strings names = {0};
    if (!late_hidden_is_waiting(worktree))
        return 0;
    if (directory_list(queue, &names, err) < 0)
        return -1;
    struct record *record = &worktree->record;
    for (size_t i = 0; i < names.count; i++) {
        char relative[PATH_MAX] = {0};
        CLEANUP(string_free) char *note = path_join(queue, names.items[i]);
        if (readlink(note, relative, sizeof(relative) - 1) > 0)
            strings_add(&record->hidden, relative);
        unlink(note);
    }
    rmdir(queue);
    strings_sort_unique(&record->hidden);
    if (record_save(worktree->layout.state, record, err) < 0 ||
        index_hide(worktree, false, err) < 0)
        return -1;
    return private_install(worktree, false, err);
}
