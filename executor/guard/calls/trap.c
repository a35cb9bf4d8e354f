#include "executor/guard/calls/trap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/linux.h"
#include "jail/shared/landlock.h"

#define STATUS_MAX_BYTES 65536
#define CONNECT_PATIENCE_US 20000

/* A sandbox around us may refuse these. */
static bool can_inspect_self(void)
{
    char byte = 0;
    struct iovec place = {&byte, 1};
    int self = pid_open(getpid());
    return process_vm_readv(getpid(), &place, 1, &place, 1, 0) == 1 &&
           syscall(SYS_pidfd_getfd, self, self, 0) >= 0;
}

/*
 * A filter around us may have the one listener that the kernel allows, and a kernel without the
 * Landlock of Linux 5.19 may lack its listener too. Only a try can tell.
 */
static bool can_listen(bool must_inspect)
{
    int abi = 0;
    struct error ignored;
    if (prctl(PR_GET_SECCOMP) == 0 && landlock_probe(&abi, &ignored) == 0)
        return true;
    const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    pid_t pid = fork();
    if (pid == 0)
        _exit(process_set_trap((struct span){(const char *)&allow, sizeof(allow)}, &ignored) < 0 ||
              (must_inspect && !can_inspect_self()));
    int status = -1;
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

/* Yama's setting: 2 lets only a holder of CAP_SYS_PTRACE read another process, and 3 nobody. */
static int ptrace_scope(void)
{
    char digit = '0';
    CLEANUP(fd_close) int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &digit, 1) != 1 ? INT_MAX : digit - '0';
}

bool trap_can_serve(bool has_capability)
{
    return ptrace_scope() < (has_capability ? 3 : 2) && can_listen(has_capability);
}

bool trap_can_guard(bool has_capability)
{
    int abi = 0;
    struct error ignored;
    return landlock_probe(&abi, &ignored) == 0 && trap_can_serve(has_capability);
}

struct trapped trap_describe(uint64_t id, pid_t thread, int number, const uint64_t arguments[])
{
    struct trapped out = {id, thread, .socket = (int)arguments[0]};
    if (number != SYS_connect)
        return out;

    size_t len = (socklen_t)arguments[2];
    len = len < sizeof(out.address) ? len : sizeof(out.address);
    struct iovec here = {out.address, len};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process. */
    struct iovec there = {(void *)(uintptr_t)arguments[1], len};
    if (process_vm_readv(thread, &here, 1, &there, 1, 0) == (ssize_t)len)
        out.address_len = len;
    return out;
}

static int open_process_of(pid_t thread)
{
    int process = pid_open(thread);
    if (process >= 0)
        return process;
    CLEANUP(string_free) char *path = xasprintf("/proc/%d/status", thread);
    CLEANUP(buf_done) struct buf status = {0};
    struct error ignored;
    if (file_read(path, STATUS_MAX_BYTES, &status, &ignored) < 0)
        return -1;
    const char *line = strstr(buf_text(&status), "\nTgid:");
    return line ? pid_open((pid_t)strtol(line + strlen("\nTgid:"), NULL, 10)) : -1;
}

int trap_take_socket(int trap, const struct trapped *call)
{
    /* While the call still waits, its thread's number cannot have passed to another. */
    CLEANUP(fd_close) int process = open_process_of(call->thread);
    if (process < 0 || ioctl(trap, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return -1;
    return (int)syscall(SYS_pidfd_getfd, process, call->socket, 0);
}

void trap_release(int trap, uint64_t id)
{
    struct seccomp_notif_resp response = {.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(trap, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void interrupt(int signal_number)
{
    (void)signal_number;
}

/* It repeats, since the first signal may come before the call that it is meant for. */
static void interrupt_every(suseconds_t period_us)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    struct timeval period = {0, period_us};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

int trap_connect(int trap, const struct trapped *call, const void *address, size_t len,
                 bool may_wait)
{
    CLEANUP(fd_close) int theirs = trap_take_socket(trap, call);
    if (theirs < 0)
        return errno;
    if (!may_wait)
        interrupt_every(CONNECT_PATIENCE_US);
    int result = connect(theirs, address, (socklen_t)len) < 0 ? errno : 0;
    if (!may_wait)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return result;
}

bool trap_let_through(int trap, const struct trapped *call, bool may_wait)
{
    if (!call->is_walled) {
        trap_release(trap, call->id);
        return true;
    }
    sa_family_t family = 0;
    memcpy(&family, call->address, sizeof(family));
    int result = family == AF_UNIX
                     ? EINVAL
                     : trap_connect(trap, call, call->address, call->address_len, may_wait);
    if (result != EINTR)
        trap_answer(trap, call->id, result);
    return result != EINTR;
}

void trap_answer(int trap, uint64_t id, int result)
{
    struct seccomp_notif_resp response = {.id = id, .error = -result};
    ioctl(trap, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
