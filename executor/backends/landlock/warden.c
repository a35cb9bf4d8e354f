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
#include "executor/backends/landlock/files.h"
#include "executor/backends/landlock/sockets.h"
#include "executor/backends/trap.h"

/* From Linux 6.6: the caller and the warden take turns on one processor, which is much faster. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

static bool is_on_mount(const char *path, long mount)
{
    struct statx status;
    return statx(AT_FDCWD, path, 0, STATX_MNT_ID, &status) == 0 &&
           status.stx_mnt_id == (uint64_t)mount;
}

/* Or -1. A master that came from another sandbox is numbered among that sandbox's terminals. */
static long terminal_number(const struct call *call)
{
    CLEANUP(string_free) char *name = xasprintf("fdinfo/%d", (int)call->arguments[0]);
    CLEANUP(string_free) char *facts = call_read_facts(call, name);
    long mount = call_find_fact(facts, "mnt_id", 10);
    bool is_hosts = is_on_mount("/dev/ptmx", mount) || is_on_mount("/dev/pts/ptmx", mount);
    return is_hosts ? call_find_fact(facts, "tty-index", 10) : -1;
}

/* The other end of a terminal that the caller has made. */
static int open_terminal(const struct call *call)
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
    return call_give(call, TAKE_FD(fd), flags & O_CLOEXEC);
}

/* The pid is in a register, where it cannot change. Our signals reach only our own domain. */
static int judge_process(const struct call *call, uint64_t argument)
{
    pid_t pid = (pid_t)argument;
    if (pid == 0)
        return CALL_TO_KERNEL;
    if (pid < 0 || pid == getpid() || pid == call->warden->init)
        return EPERM;
    return kill(pid, 0) < 0 ? errno : CALL_TO_KERNEL;
}

static int handle(const struct call *call)
{
    switch (call->number) {
    case SYS_socket:
        return sockets_create(call);
    case SYS_listen:
        return sockets_listen(call);
    case SYS_connect:
        return sockets_connect(call);
    case SYS_ioctl:
        return open_terminal(call);
    case SYS_setpriority:
    case SYS_ioprio_set:
        return judge_process(call, call->arguments[1]);
    case SYS_prlimit64:
    case SYS_sched_setaffinity:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_sched_setattr:
        return judge_process(call, call->arguments[0]);
    default:
        return files_handle(call);
    }
}

static void answer_one(struct warden *warden)
{
    struct seccomp_notif notice = {0};
    if (ioctl(warden->trap, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return;
    struct call call = {warden, notice.id, (pid_t)notice.pid, .number = notice.data.nr};
    memcpy(call.arguments, notice.data.args, sizeof(call.arguments));
    int result = handle(&call);
    if (result == CALL_TO_KERNEL)
        trap_release(warden->trap, call.id);
    else if (result != CALL_ANSWERED)
        trap_answer(warden->trap, call.id, result);
    if (warden->is_helper)
        _exit(0);
}

/* False once init has ended. Until then it adopts the orphans, so any other child is a helper. */
static bool reap(struct warden *warden, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) < 0)
        return false;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0; warden->helpers--)
        if (pid == warden->init)
            return false;
    return true;
}

void warden_serve(const struct view *view, int trap, pid_t init)
{
    struct warden warden = {view, trap, .init = init};
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    CLEANUP(fd_close) int signals = signalfd(-1, &heard, SFD_CLOEXEC);
    ioctl(trap, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);

    struct pollfd sources[] = {{signals, POLLIN, 0}, {trap, POLLIN, 0}};
    while (signals >= 0 && (poll(sources, COUNT(sources), -1) >= 0 || errno == EINTR)) {
        if (sources[0].revents && !reap(&warden, signals))
            return;
        if (sources[1].revents & POLLIN)
            answer_one(&warden);
        else if (sources[1].revents & POLLHUP)
            sources[1].fd = -1;
    }
}
