#include "executor/backends/landlock/filter.h"

#include <errno.h>
#include <linux/fiemap.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/ioprio.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "executor/backends/landlock/files.h"
#include "executor/backends/trap.h"

#define ALLOW SECCOMP_RET_ALLOW
#define HOLD SECCOMP_RET_USER_NOTIF
#define FAIL(code) (SECCOMP_RET_ERRNO | (code))

#define IS(argument, value)         \
    {                               \
        argument, UINT32_MAX, value \
    }
#define HAS(argument, flag)  \
    {                        \
        argument, flag, flag \
    }
#define TYPE_IS(type)                  \
    {                                  \
        1, TRAP_SOCKET_TYPE_MASK, type \
    }
#define IOCTL_KIND_IS(kind)                                          \
    {                                                                \
        1, _IOC_TYPEMASK << _IOC_TYPESHIFT, (kind) << _IOC_TYPESHIFT \
    }

/* On the low 32 bits of an argument, which is all that the kernel reads of these. */
struct test {
    unsigned argument;
    uint32_t mask; /* 0 for no test */
    uint32_t value;
};

/* The first that matches decides. The sandbox's own filter refuses other architectures' calls. */
static const struct row {
    int number;
    uint32_t action;
    struct test tests[2];
} rows[] = {
    /* A datagram or a fast open would reach an address without connect(). */
    {SYS_socket, ALLOW, {IS(0, AF_UNIX), TYPE_IS(SOCK_STREAM)}},
    {SYS_socket, ALLOW, {IS(0, AF_UNIX), TYPE_IS(SOCK_SEQPACKET)}},
    {SYS_socket, ALLOW, {IS(0, AF_NETLINK)}},
    {SYS_socket, .action = HOLD},
    {SYS_socketpair, ALLOW, {TYPE_IS(SOCK_STREAM)}},
    {SYS_socketpair, ALLOW, {TYPE_IS(SOCK_SEQPACKET)}},
    {SYS_socketpair, .action = FAIL(EACCES)},
    {SYS_sendto, FAIL(EOPNOTSUPP), {HAS(3, MSG_FASTOPEN)}},
    {SYS_sendmsg, FAIL(EOPNOTSUPP), {HAS(2, MSG_FASTOPEN)}},
    {SYS_sendmmsg, FAIL(EOPNOTSUPP), {HAS(3, MSG_FASTOPEN)}},
    {SYS_connect, .action = HOLD},
    {SYS_listen, .action = HOLD},
    /* This would take a share of the connections to a host's service. */
    {SYS_setsockopt, FAIL(ENOPROTOOPT), {IS(1, SOL_SOCKET), IS(2, SO_REUSEPORT)}},
    /* This would put a connection off until another listener had the port. */
    {SYS_setsockopt, FAIL(ENOPROTOOPT), {IS(1, IPPROTO_TCP), IS(2, TCP_FASTOPEN_CONNECT)}},

    /* What Landlock does not see of a file, and forms that the warden does not know. */
    {SYS_getxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_lgetxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_listxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_llistxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_setxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_lsetxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_fsetxattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_removexattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_lremovexattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_fremovexattr, .action = FAIL(EOPNOTSUPP)},
    {SYS_openat2, .action = FAIL(ENOSYS)},
#ifdef SYS_utime
    {SYS_utime, .action = FAIL(ENOSYS)},
    {SYS_utimes, .action = FAIL(ENOSYS)},
    {SYS_futimesat, .action = FAIL(ENOSYS)},
#endif

    /* Each file system has requests of its own that change what is only open for reading. */
    {SYS_ioctl, HOLD, {IS(1, TIOCGPTPEER)}},
    {SYS_ioctl, ALLOW, {IOCTL_KIND_IS('T')}}, /* terminals, and FIONREAD and its like */
    {SYS_ioctl, ALLOW, {IOCTL_KIND_IS(SOCK_IOC_TYPE)}},
    {SYS_ioctl, ALLOW, {IS(1, FICLONE)}},
    {SYS_ioctl, ALLOW, {IS(1, FICLONERANGE)}},
    {SYS_ioctl, ALLOW, {IS(1, FS_IOC_FIEMAP)}},
    {SYS_ioctl, ALLOW, {IS(1, FS_IOC_GETFLAGS)}},
    {SYS_ioctl, ALLOW, {IS(1, FS_IOC_FSGETXATTR)}},
    {SYS_ioctl, .action = FAIL(ENOTTY)},

    /* These can name any process of the user's. */
    {SYS_prlimit64, ALLOW, {IS(0, 0)}},
    {SYS_prlimit64, .action = HOLD},
    {SYS_sched_setaffinity, .action = HOLD},
    {SYS_sched_setparam, .action = HOLD},
    {SYS_sched_setscheduler, .action = HOLD},
    {SYS_sched_setattr, .action = HOLD},
    {SYS_setpriority, HOLD, {IS(0, PRIO_PROCESS)}},
    {SYS_setpriority, .action = FAIL(EPERM)},
    {SYS_ioprio_set, HOLD, {IS(0, IOPRIO_WHO_PROCESS)}},
    {SYS_ioprio_set, .action = FAIL(EPERM)},

    /* System V objects and message queues are the host's. */
    {SYS_shmget, .action = FAIL(ENOSYS)},
    {SYS_shmat, .action = FAIL(ENOSYS)},
    {SYS_shmctl, .action = FAIL(ENOSYS)},
    {SYS_semget, .action = FAIL(ENOSYS)},
    {SYS_semop, .action = FAIL(ENOSYS)},
    {SYS_semtimedop, .action = FAIL(ENOSYS)},
    {SYS_semctl, .action = FAIL(ENOSYS)},
    {SYS_msgget, .action = FAIL(ENOSYS)},
    {SYS_msgsnd, .action = FAIL(ENOSYS)},
    {SYS_msgrcv, .action = FAIL(ENOSYS)},
    {SYS_msgctl, .action = FAIL(ENOSYS)},
    {SYS_mq_open, .action = FAIL(ENOSYS)},
    {SYS_mq_unlink, .action = FAIL(ENOSYS)},

    /* If the warden died, a newer filter's listener could answer in its place. */
    {SYS_seccomp,
     FAIL(EBUSY),
     {IS(0, SECCOMP_SET_MODE_FILTER), HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}},
};

struct program {
    struct sock_filter *steps;
    size_t count;
};

static void add_step(struct program *program, uint16_t code, size_t value, uint8_t skip_if_not)
{
    *APPEND(program->steps, program->count) =
        (struct sock_filter){code, 0, skip_if_not, (uint32_t)value};
}

static void add_row(struct program *program, const struct row *row)
{
    enum { STEPS_A_TEST = 3 };
    uint8_t left = 1;
    for (size_t i = 0; i < COUNT(row->tests); i++)
        left = (uint8_t)(left + (row->tests[i].mask ? STEPS_A_TEST : 0));
    add_step(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    add_step(program, BPF_JMP | BPF_JEQ | BPF_K, (size_t)row->number, left);
    for (const struct test *test = row->tests; left > 1; test++) {
        left -= STEPS_A_TEST;
        size_t offset = offsetof(struct seccomp_data, args) + test->argument * sizeof(uint64_t);
        add_step(program, BPF_LD | BPF_W | BPF_ABS, offset + TRAP_LOW_WORD, 0);
        add_step(program, BPF_ALU | BPF_AND | BPF_K, test->mask, 0);
        add_step(program, BPF_JMP | BPF_JEQ | BPF_K, test->value, left);
    }
    add_step(program, BPF_RET | BPF_K, row->action, 0);
}

void filter_add(struct buf *out)
{
    struct program program = {0};
    for (size_t i = 0; files_call_number(i) >= 0; i++)
        add_row(&program, &(struct row){files_call_number(i), .action = HOLD});
    for (size_t i = 0; i < COUNT(rows); i++)
        add_row(&program, &rows[i]);
    add_step(&program, BPF_RET | BPF_K, ALLOW, 0);
    buf_add(out, program.steps, program.count * sizeof(*program.steps));
    free(program.steps);
}
