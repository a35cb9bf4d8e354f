#include "base/system/reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

#define RESERVE_BYTES (8 << 20)
#define DRAW_BYTES (2 << 20)

/* Some file systems report no size at all. */
static bool has_less_room(const char *path, uint64_t bytes)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < bytes;
}

bool disk_is_full(const char *path)
{
    return has_less_room(path, RESERVE_BYTES);
}

int64_t disk_bytes(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) < 0 ? 0 : (int64_t)(disk.f_blocks * disk.f_frsize);
}

static int open_reserve(const char *writ_home, off_t *size)
{
    CLEANUP(string_free) char *path = path_join(writ_home, "reserve");
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    *size = lseek(fd, 0, SEEK_END);
    return fd;
}

void reserve_fill(const char *writ_home)
{
    off_t size = 0;
    CLEANUP(fd_close) int fd = open_reserve(writ_home, &size);
    if (fd >= 0 && size < RESERVE_BYTES && !has_less_room(writ_home, UINT64_C(3) * RESERVE_BYTES))
        (void)!posix_fallocate(fd, 0, RESERVE_BYTES);
}

void reserve_draw(const char *writ_home)
{
    off_t size = 0;
    CLEANUP(fd_close) int fd = disk_is_full(writ_home) ? open_reserve(writ_home, &size) : -1;
    if (fd >= 0)
        (void)!ftruncate(fd, size > DRAW_BYTES ? size - DRAW_BYTES : 0);
}
