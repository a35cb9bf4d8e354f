#include "executor/backends/landlock/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/backends/landlock/reads.h"
#include "executor/backends/landlock/sockets.h"
#include "executor/guard/calls/listener.h"

static bool is_on_mount(const char *path, long mount)
{
    struct statx status;
    return statx(AT_FDCWD, path, 0, STATX_MNT_ID, &status) == 0 &&
           status.stx_mnt_id == (uint64_t)mount;
}

/* Or -1. A master that came from another sandbox is numbered among that sandbox's terminals. */
static long terminal_number(const struct system_call *call)
{
    CLEANUP(string_free) char *name = xasprintf("fdinfo/%d", (int)call->arguments[0]);
    CLEANUP(string_free) char *facts = call_read_facts(call, name);
    long mount = call_find_fact(facts, "mnt_id", 10);
    bool is_hosts = is_on_mount("/dev/ptmx", mount) || is_on_mount("/dev/pts/ptmx", mount);
    return is_hosts ? call_find_fact(facts, "tty-index", 10) : -1;
}

/* The other end of a terminal that the caller has made. */
static int open_terminal(const struct system_call *call)
{
    int flags = (int)call->arguments[2];
    long index = terminal_number(call);
    if (index < 0)
        return ENOTTY;
    CLEANUP(string_free) char *path = xasprintf("/dev/pts/%ld", index);
    CLEANUP(fd_close)
    int fd = open(path, (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY | O_CLOEXEC);
    /* Only now can the number not pass to another terminal. */
    if (fd < 0 || terminal_number(call) != index)
        return EIO;
    return call_give(call, TAKE_FD(fd), flags & O_CLOEXEC, false);
}

/* The pid is in a register, where it cannot change. Our signals reach only our own domain. */
static int judge_process(const struct warden *warden, uint64_t argument)
{
    pid_t pid = (pid_t)argument;
    if (pid == 0)
        return CALL_TO_KERNEL;
    if (pid < 0 || pid == getpid() || pid == warden->init)
        return EPERM;
    return kill(pid, 0) < 0 ? errno : CALL_TO_KERNEL;
}

static int on_other_call(void *warden, const struct system_call *call)
{
    switch (call->number) {
    case SYS_socket:
        return sockets_create(call);
    case SYS_listen:
        return sockets_listen(warden, call);
    case SYS_connect:
        return sockets_connect(warden, call);
    case SYS_ioctl:
        return open_terminal(call);
    case SYS_setpriority:
    case SYS_ioprio_set:
        return judge_process(warden, call->arguments[1]);
    case SYS_prlimit64:
    case SYS_sched_setaffinity:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_sched_setattr:
        return judge_process(warden, call->arguments[0]);
    default:
        return ENOSYS;
    }
}

static int on_read(void *warden, const struct system_call *call, const struct operation *operation,
                   const struct location *location, int error)
{
    return reads_handle(warden, call, operation, location, error);
}

/* A read follows each place that the view has moved, and a change follows only shared memory. */
static char *relocate(const void *context, const char *path, bool is_read)
{
    const struct view *view = context;
    CLEANUP(string_free) char *normal = path_normalize(path);
    if (!(is_read || path_below(VIEW_SHARED_MEMORY, normal)) ||
        view_access(&view->host, normal) > ACCESS_NONE)
        return NULL;
    CLEANUP(string_free) char *located = view_locate(view, normal);
    return strcmp(located, normal) != 0 ? TAKE(located) : NULL;
}

static enum place_kind kind_of(const struct view *view, size_t index)
{
    const struct mount *mount = &view->host.mounts[index];
    if (!mount_is_bound(mount) || mount->kind == MOUNT_READ)
        return PLACE_CLOSED;
    return mount->guarded                       ? PLACE_HOST
           : view->floors[index] < ACCESS_WRITE ? PLACE_PRIVATE
                                                : PLACE_KERNEL;
}

void warden_serve(const struct view *view, int trap, pid_t init,
                  const struct change_judge *change_judge, int channel)
{
    CLEANUP(fd_close) int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct warden warden = {view, .init = init};
    warden.call_context = (struct call_context){
        .view = {root, relocate, view},
        .places.in_place = true,
        .mounts = -1,
        .channel = channel,
        .change_judge = change_judge,
        .on_other_call = on_other_call,
        .on_read = on_read,
        .context = &warden,
        .deputy = -1,
    };
    for (size_t i = 0; i < view->host.mount_count; i++) {
        const struct mount *mount = &view->host.mounts[i];
        places_add(&warden.call_context.places, kind_of(view, i), mount->path,
                   mount_is_bound(mount) ? mount->path : NULL);
    }
    listener_serve(&warden.call_context, trap, init);
    places_done(&warden.call_context.places);
}
