#include "executor/backends/spool.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* Short, since sockets are made below it. */
#define PREFIX "box-"

/* A younger one may be about to be locked. */
#define ABANDONED_S 60

static int lock(const char *path)
{
    CLEANUP(fd_close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : TAKE_FD(fd);
}

static void remove_abandoned(const char *parent)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(parent, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        CLEANUP(spool_done) struct spool other = {path_join(parent, names.items[i]), -1};
        if (text_starts_with(names.items[i], PREFIX) && lstat(other.path, &status) == 0 &&
            status.st_mtime < clock_now_s() - ABANDONED_S && (other.lock = lock(other.path)) >= 0)
            spool_remove(&other);
    }
}

int spool_make(const struct manifest *manifest, struct spool *out, struct error *err)
{
    const char *given = manifest->spool ? manifest->spool : "/tmp";
    CLEANUP(string_free) char *parent = NULL;
    if (directory_make(given, err) < 0 || file_real_path(given, &parent, err) < 0)
        return -1;
    if (manifest->spool)
        remove_abandoned(parent);
    CLEANUP(string_free) char *path = path_join(parent, PREFIX "XXXXXX");
    int fd = mkdtemp(path) ? lock(path) : -1;
    if (fd < 0)
        return error_errno(err, "cannot create a directory in %s", parent);
    *out = (struct spool){TAKE(path), fd};
    return 0;
}

bool spool_move_in(const struct spool *spool, const char *name, const int stdio[3], int channel,
                   int guard)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, name);
    int fds[] = {stdio[0],
                 stdio[1],
                 stdio[2],
                 [SPOOL_CHANNEL_FD] = channel,
                 [SPOOL_LOCK_FD] = spool->lock,
                 [SPOOL_GUARD_FD] = guard};
    return setsid() >= 0 && fds_arrange(fds, (int)COUNT(fds) - (guard < 0));
}

char *spool_alias(const char *path)
{
    return path_join(SPOOL_ALIASES, path_name(path));
}

void spool_remove(const struct spool *spool)
{
    CLEANUP(string_free) char *alias = spool_alias(spool->path);
    unlink(alias);
    struct error left_for_a_later_run;
    if (tree_remove(spool->path, &left_for_a_later_run) < 0)
        return;
}

void spool_done(struct spool *spool)
{
    string_free(&spool->path);
    fd_close(&spool->lock);
}
