#include "server/backup/pause.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "server/common/lock.h"

#define HOME_RESTORE_LOCK "restore.lock"
#define PATIENCE_MS 60000
#define RETRY_US 10000

static int lock_in(const char *home, const char *name, int *fd, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(home, name);
    return file_lock(path, fd, err);
}

int pause_begin(const char *home, struct pause *out, struct error *err)
{
    out->home = xstrdup(home);
    if (lock_in(home, HOME_START_LOCK, &out->start_fd, err) < 0 ||
        lock_in(home, HOME_RESTORE_LOCK, &out->restore_fd, err) < 0)
        return -1;
    pid_t server = lock_find_server(home);
    if (server == 0 || (server > 0 && kill(server, PAUSE_SIGNAL) < 0))
        return error_set(err, ERR_CONFLICT,
                         "cannot pause the server; first end it with `writ server stop`");
    out->was_running = server > 0;

    int64_t deadline_ms = clock_steady_ms() + (out->was_running ? PATIENCE_MS : 0);
    while (lock_take(home, &out->home_fd, err) < 0) {
        if (err->code != ERR_CONFLICT || clock_steady_ms() >= deadline_ms)
            return -1;
        usleep(RETRY_US);
    }
    return 0;
}

bool pause_end(struct pause *pause)
{
    fd_close(&pause->home_fd);
    fd_close(&pause->restore_fd);
    bool awaited = pause->was_running;
    for (int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
         awaited && clock_steady_ms() < deadline_ms; usleep(RETRY_US))
        awaited = lock_find_server(pause->home) < 0;
    fd_close(&pause->start_fd);
    string_free(&pause->home);
    pause->was_running = false;
    return !awaited;
}

int pause_await_end(struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(fd_close) int restore_fd = -1;
    return home_of_writ(&home, err) < 0 ? -1 : lock_in(home, HOME_RESTORE_LOCK, &restore_fd, err);
}
