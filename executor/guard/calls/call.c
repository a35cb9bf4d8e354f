#include "executor/guard/calls/call.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/guard/calls/trap.h"

#define FACTS_MAX_BYTES 4096
/* ERESTARTSYS, which no header of a program has. */
#define KERNELS_RESTART 512
#define MAX_HELPERS 256
#define HELPER_LOOK_US 100000

/* No page is smaller, so a read that stays within a multiple of this is whole or fails. */
#define PAGE_BYTES 4096U
/* Most paths are shorter. */
#define FIRST_PIECE_BYTES 256U

bool call_receive(struct system_call *call)
{
    struct seccomp_notif notice = {0};
    if (ioctl(call->trap, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return false;
    call->id = notice.id;
    call->thread = (pid_t)notice.pid;
    call->number = notice.data.nr;
    memcpy(call->arguments, notice.data.args, sizeof(call->arguments));
    return true;
}

bool call_still_waits(const struct system_call *call)
{
    return ioctl(call->trap, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

void call_finish(const struct system_call *call, int result)
{
    if (result == CALL_TO_KERNEL)
        trap_release(call->trap, call->id);
    else if (result != CALL_ANSWERED)
        trap_answer(call->trap, call->id, result == CALL_DONE ? 0 : result < 0 ? EAGAIN : result);
    if (call->helpers->is_one)
        _exit(0);
}

bool call_read(const struct system_call *call, uint64_t address, void *out, size_t len)
{
    struct iovec here = {out, len};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process. */
    struct iovec there = {(void *)(uintptr_t)address, len};
    return process_vm_readv(call->thread, &here, 1, &there, 1, 0) == (ssize_t)len;
}

int call_read_text(const struct system_call *call, uint64_t address, char out[PATH_MAX])
{
    for (size_t done = 0; done < PATH_MAX;) {
        size_t len = PAGE_BYTES - (address + done) % PAGE_BYTES;
        size_t most = done ? PATH_MAX - done : FIRST_PIECE_BYTES;
        len = len < most ? len : most;
        if (!call_read(call, address + done, out + done, len))
            return errno == EPERM ? EPERM : EFAULT;
        if (memchr(out + done, '\0', len))
            return 0;
        done += len;
    }
    return ENAMETOOLONG;
}

static void read_facts(const struct system_call *call, const char *name, char text[FACTS_MAX_BYTES])
{
    char path[64];
    snprintf(path, sizeof(path), "%d/%s", call->thread, name);
    CLEANUP(fd_close) int fd = openat(call->proc, path, O_RDONLY | O_CLOEXEC);
    ssize_t len = read(fd, text, FACTS_MAX_BYTES - 1);
    text[len < 0 ? 0 : len] = '\0';
}

char *call_read_facts(const struct system_call *call, const char *name)
{
    char text[FACTS_MAX_BYTES];
    read_facts(call, name, text);
    return xstrdup(text);
}

static unsigned long long signals_in(const char *status, const char *line_start)
{
    const char *found = strstr(status, line_start);
    return found ? strtoull(found + strlen(line_start), NULL, 16) : 0;
}

/* It allocates nothing, since a helper calls it from a signal handler. */
bool call_yield_to_signal(const struct system_call *call)
{
    char status[FACTS_MAX_BYTES];
    read_facts(call, "status", status);
    unsigned long long pending = signals_in(status, "\nSigPnd:") | signals_in(status, "\nShdPnd:");
    /* In a process of one thread the signal is surely this one's, and the kernel can restart. */
    if (pending & ~signals_in(status, "\nSigBlk:") & signals_in(status, "\nSigCgt:"))
        trap_answer(call->trap, call->id,
                    strstr(status, "\nThreads:\t1\n") ? KERNELS_RESTART : EINTR);
    return !call_still_waits(call);
}

long call_find_fact(const char *facts, const char *label, int base)
{
    CLEANUP(string_free) char *line_start = xconcat("\n", label, ":");
    const char *found = strstr(facts, line_start);
    return found ? strtol(found + strlen(line_start), NULL, base) : -1;
}

long call_read_fact(const struct system_call *call, const char *name, const char *label, int base)
{
    CLEANUP(string_free) char *facts = call_read_facts(call, name);
    return call_find_fact(facts, label, base);
}

int call_take(const struct system_call *call, int number)
{
    return trap_take_socket(call->trap,
                            &(struct trapped){call->id, call->thread, .socket = number});
}

static int add_fd(const struct system_call *call, int fd, unsigned flags, int number,
                  bool close_on_exec)
{
    struct seccomp_notif_addfd gift = {call->id, flags, (unsigned)fd, (unsigned)number,
                                       close_on_exec ? O_CLOEXEC : 0};
    return ioctl(call->trap, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
}

int call_give(const struct system_call *call, int fd, bool close_on_exec, bool closes_first)
{
    unsigned flags = closes_first ? 0 : SECCOMP_ADDFD_FLAG_SEND;
    int number = fd < 0 ? -1 : add_fd(call, fd, flags, 0, close_on_exec);
    fd_close(&fd);
    if (number < 0)
        return errno;
    struct seccomp_notif_resp response = {.id = call->id, .val = number};
    if (closes_first)
        ioctl(call->trap, SECCOMP_IOCTL_NOTIF_SEND, &response);
    return CALL_ANSWERED;
}

bool call_replace(const struct system_call *call, int number, int fd, bool close_on_exec)
{
    return add_fd(call, fd, SECCOMP_ADDFD_FLAG_SETFD, number, close_on_exec) >= 0;
}

/* A signal handler has no other way to it. Set in a helper alone. */
static struct system_call awaited;

static void leave_if_abandoned(int signal_number)
{
    (void)signal_number;
    int saved = errno;
    if (call_yield_to_signal(&awaited))
        _exit(0);
    errno = saved;
}

int call_step_aside(const struct system_call *call)
{
    pid_t guard = getpid();
    pid_t pid = call->helpers->count < MAX_HELPERS ? fork() : -1;
    if (pid < 0)
        return EAGAIN;
    call->helpers->count++;
    call->helpers->is_one = pid == 0;
    if (pid > 0)
        return CALL_ANSWERED;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != guard)
        _exit(1);
    awaited = *call;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = leave_if_abandoned, .sa_flags = SA_RESTART}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    struct timeval period = {0, HELPER_LOOK_US};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    return 0;
}

int call_result(long result)
{
    return result < 0 ? errno : 0;
}
