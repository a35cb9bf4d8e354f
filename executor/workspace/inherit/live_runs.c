#include "executor/workspace/inherit/live_runs.h"

#include <fcntl.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/path.h"

/* Each run locks the first byte, and then the one that has its shared descriptor's number. */
#define BORROW_TRIES 1000

int live_runs_open(const char *directory, int *live_runs, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(directory, "runs");
    *live_runs = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return *live_runs < 0 ? error_errno(err, "cannot open %s", path) : 0;
}

int live_runs_share(int live_runs, int shared, struct error *err)
{
    if (fcntl(live_runs, F_SETLK,
              &(struct flock){.l_type = F_RDLCK, .l_start = shared, .l_len = 1}) < 0)
        return error_errno(err, "cannot lock the worktree's dependencies");
    return 0;
}

int live_runs_enlist(int live_runs, struct error *err)
{
    return live_runs_share(live_runs, 0, err);
}

static bool find_lock(int live_runs, off_t from, struct flock *out)
{
    *out = (struct flock){.l_type = F_WRLCK, .l_start = from};
    return fcntl(live_runs, F_GETLK, out) < 0 || out->l_type != F_UNLCK;
}

bool live_runs_has_company(int live_runs)
{
    return find_lock(live_runs, 0, &(struct flock){0});
}

/* A run that has just been killed loses its descriptors a moment before its locks. */
int live_runs_borrow(int live_runs, int *out, struct error *err)
{
    struct flock other;
    for (int tries = 0; *out < 0 && find_lock(live_runs, 1, &other); tries++) {
        CLEANUP(string_free)
        char *path = xasprintf("/proc/%d/fd/%d", other.l_pid, (int)other.l_start);
        *out = open(path, O_RDONLY | O_CLOEXEC);
        if (*out < 0 && tries == BORROW_TRIES)
            return error_errno(err, "cannot share the dependencies of another run in the worktree");
        if (*out < 0)
            poll(NULL, 0, 1);
    }
    return 0;
}
