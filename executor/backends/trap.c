#include "executor/backends/trap.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define STATUS_MAX_BYTES 65536

#define LOAD(field, skip) \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + (skip))
#define IF_EQUAL(value, skip_if_so, skip_if_not) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if_so, skip_if_not)

/*
 * A Unix socket is known by the length of its address, which spares most commands the trap. An
 * IP datagram socket is trapped as it is made, so that the resolver is there for its first query.
 * The sandbox's own filter refuses the calls of other architectures.
 */
static const struct sock_filter instructions[] = {
    LOAD(nr, 0),
    IF_EQUAL(SYS_connect, 0, 2),
    LOAD(args[2], TRAP_LOW_WORD),
    IF_EQUAL(sizeof(struct sockaddr_un), 8, 7),
    IF_EQUAL(SYS_socket, 0, 7),
    LOAD(args[0], TRAP_LOW_WORD),
    IF_EQUAL(AF_INET, 1, 0),
    IF_EQUAL(AF_INET6, 0, 4),
    LOAD(args[1], TRAP_LOW_WORD),
    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TRAP_SOCKET_TYPE_MASK),
    IF_EQUAL(SOCK_DGRAM, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

int trap_install(const struct sock_fprog *program, struct error *err)
{
    /* A signal must not restart a call that we have carried out already. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    int trap = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
                   ? -1
                   : (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
    if (trap >= 0)
        return trap;
    return error_set(err, ERR_UNSUPPORTED, "%s",
                     errno == EBUSY ? "a container or another sandbox around this one already uses "
                                      "seccomp notification, and the kernel allows one user"
                                    : "this kernel lacks the seccomp notification of Linux 5.19");
}

int trap_set(struct error *err)
{
    struct sock_fprog program = {COUNT(instructions), (struct sock_filter *)instructions};
    int trap = trap_install(&program, err);
    return trap < 0 ? error_wrap(err, "cannot give the sandbox its `net:` rights") : trap;
}

bool trap_receive(int trap, struct trapped *out)
{
    struct seccomp_notif notice = {0};
    if (ioctl(trap, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return false;
    *out = (struct trapped){notice.id, (pid_t)notice.pid, .socket = (int)notice.data.args[0]};
    if (notice.data.nr != SYS_connect)
        return true;

    size_t len = (socklen_t)notice.data.args[2];
    len = len < sizeof(out->address) ? len : sizeof(out->address);
    struct iovec here = {out->address, len};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process. */
    struct iovec there = {(void *)(uintptr_t)notice.data.args[1], len};
    if (process_vm_readv(out->thread, &here, 1, &there, 1, 0) == (ssize_t)len)
        out->address_len = len;
    return true;
}

static int open_process_of(pid_t thread)
{
    int process = (int)syscall(SYS_pidfd_open, thread, 0);
    if (process >= 0)
        return process;
    CLEANUP(string_free) char *path = xasprintf("/proc/%d/status", thread);
    CLEANUP(buf_done) struct buf status = {0};
    struct error ignored;
    if (file_read(path, STATUS_MAX_BYTES, &status, &ignored) < 0)
        return -1;
    const char *line = strstr(buf_text(&status), "\nTgid:");
    return line ? (int)syscall(SYS_pidfd_open, strtol(line + strlen("\nTgid:"), NULL, 10), 0) : -1;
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

void trap_answer(int trap, uint64_t id, int result)
{
    struct seccomp_notif_resp response = {.id = id, .error = -result};
    ioctl(trap, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
