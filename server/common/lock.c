#include "server/common/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/unix_socket.h"
#include "tokens/secret.h"

#define HOME_LOCK "writd.lock"
#define BOOT_ID "/proc/sys/kernel/random/boot_id"
#define BOOT_ID_MAX_BYTES 64
#define PATIENCE_MS 3000
#define RETRY_US 10000

pid_t lock_find_server(const char *home)
{
    struct error ignored;
    CLEANUP(string_free) char *path = path_join(home, HOME_SOCKET);
    CLEANUP(fd_close) int fd = unix_socket_connect(path, &ignored);
    struct ucred peer = {0};
    if (fd < 0)
        return -1;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0
               ? 0
               : peer.pid;
}

int lock_take(const char *home, int *fd, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, HOME_LOCK);
    CLEANUP(fd_close) int lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return error_errno(err, "cannot open %s", path);

    /* A holder that does not answer is about to start or to stop, so it is given a moment. */
    int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
    while (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, "cannot lock %s", path);
        if (lock_find_server(home) >= 0 || clock_steady_ms() >= deadline_ms)
            return error_set(err, ERR_CONFLICT,
                             "another writd is already running on %s; end it with `writ server "
                             "stop`, or set WRIT_HOME to another directory",
                             home);
        usleep(RETRY_US);
    }
    *fd = TAKE_FD(lock);
    return 0;
}

char *lock_name(int fd)
{
    struct error ignored;
    struct stat status;
    CLEANUP(buf_done) struct buf boot = {0};
    if (fstat(fd, &status) < 0 || file_read(BOOT_ID, BOOT_ID_MAX_BYTES, &boot, &ignored) < 0)
        return secret_random_hex(SECRET_ID_BYTES);
    struct span id = span_trim(buf_span(&boot));
    return xasprintf("%.*s-%lx-%lx", (int)id.len, id.data, (unsigned long)status.st_dev,
                     (unsigned long)status.st_ino);
}

bool lock_is_held(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink > 0;
}
