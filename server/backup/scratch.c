#include "server/backup/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"

#define ABANDONED_S 3600

static int remove_abandoned(const char *home, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(home, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *path = path_join(home, names.items[i]);
        struct stat status;
        if (text_starts_with(names.items[i], HOME_SCRATCH_PREFIX) && lstat(path, &status) == 0 &&
            status.st_mtime + ABANDONED_S < clock_now_s())
            unlink(path);
    }
    return 0;
}

int scratch_open(const char *home, struct scratch *out, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, HOME_SCRATCH_PREFIX "XXXXXX");
    if (remove_abandoned(home, err) < 0)
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot make a file in %s", home);
    *out = (struct scratch){TAKE(path), fd};
    return 0;
}

char *scratch_keep(struct scratch *scratch)
{
    fd_close(&scratch->fd);
    return TAKE(scratch->path);
}

void scratch_done(struct scratch *scratch)
{
    if (!scratch->path)
        return;
    CLEANUP(string_free) char *path = scratch_keep(scratch);
    CLEANUP(string_free) char *log = xasprintf("%s-wal", path);
    unlink(path);
    unlink(log);
}
