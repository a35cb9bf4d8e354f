/* Preloaded into a program, fails the writes to files that a test chooses. See disk.py. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct plan {
    _Atomic int64_t steps; /* taken so far, by all the processes that share the plan */
    _Atomic int64_t first; /* these and those between them fail */
    _Atomic int64_t last;
    _Atomic int64_t error; /* 0 kills the process instead */
    _Atomic int64_t syncs_only;
};

static struct plan *plan;

/* Mapped before main(), so that a program that confines itself can still reach it. */
__attribute__((constructor)) static void plan_map(void)
{
    const char *path = getenv("TEST_DISK_PLAN");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    plan = mapped;
}

static bool step_fails(void)
{
    int64_t step = ++plan->steps;
    if (step < plan->first || step > plan->last)
        return false;
    if (plan->error == 0)
        kill(getpid(), SIGKILL);
    errno = (int)plan->error;
    return true;
}

static bool change_fails(void)
{
    return plan && !plan->syncs_only && step_fails();
}

/* Files in /proc are regular too, but have no room of their own. */
static bool write_fails(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_blksize > 1024 &&
           change_fails();
}

ssize_t write(int fd, const void *buf, size_t n)
{
    return write_fails(fd) ? -1 : syscall(SYS_write, fd, buf, n);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return write_fails(fd) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return pwrite(fd, buf, n, offset);
}

ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t count)
{
    return write_fails(out_fd) ? -1 : syscall(SYS_sendfile, out_fd, in_fd, offset, count);
}

int ftruncate(int fd, off_t length)
{
    return write_fails(fd) ? -1 : (int)syscall(SYS_ftruncate, fd, length);
}

int ftruncate64(int fd, off64_t length)
{
    return ftruncate(fd, length);
}

/* A full disk seldom stops one. */
int rename(const char *old, const char *new)
{
    return plan && plan->error != ENOSPC && change_fails() ? -1
                                                           : renameat(AT_FDCWD, old, AT_FDCWD, new);
}

/* Nothing here cuts the power, so a sync that succeeds need not keep a test waiting. */
int fsync(int fd)
{
    (void)fd;
    return plan && step_fails() ? -1 : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}
