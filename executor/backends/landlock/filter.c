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
#include "executor/guard/calls/filter.h"

#define IOCTL_KIND_IS(kind)                                          \
    {                                                                \
        1, _IOC_TYPEMASK << _IOC_TYPESHIFT, (kind) << _IOC_TYPESHIFT \
    }

static const struct filter_row rows[] = {
    /* A datagram or a fast open would reach an address without connect(). */
    {SYS_socket, FILTER_ALLOW, {FILTER_IS(0, AF_UNIX), FILTER_SOCKET_TYPE_IS(SOCK_STREAM)}},
    {SYS_socket, FILTER_ALLOW, {FILTER_IS(0, AF_UNIX), FILTER_SOCKET_TYPE_IS(SOCK_SEQPACKET)}},
    {SYS_socket, FILTER_ALLOW, {FILTER_IS(0, AF_NETLINK)}},
    {SYS_socket, .action = FILTER_HOLD},
    {SYS_socketpair, FILTER_ALLOW, {FILTER_SOCKET_TYPE_IS(SOCK_STREAM)}},
    {SYS_socketpair, FILTER_ALLOW, {FILTER_SOCKET_TYPE_IS(SOCK_SEQPACKET)}},
    {SYS_socketpair, .action = FILTER_FAIL(EACCES)},
    {SYS_sendto, FILTER_FAIL(EOPNOTSUPP), {FILTER_HAS(3, MSG_FASTOPEN)}},
    {SYS_sendmsg, FILTER_FAIL(EOPNOTSUPP), {FILTER_HAS(2, MSG_FASTOPEN)}},
    {SYS_sendmmsg, FILTER_FAIL(EOPNOTSUPP), {FILTER_HAS(3, MSG_FASTOPEN)}},
    {SYS_connect, .action = FILTER_HOLD},
    {SYS_listen, .action = FILTER_HOLD},
    /* This would take a share of the connections to a host's service. */
    {SYS_setsockopt,
     FILTER_FAIL(ENOPROTOOPT),
     {FILTER_IS(1, SOL_SOCKET), FILTER_IS(2, SO_REUSEPORT)}},
    /* This would put a connection off until another listener had the port. */
    {SYS_setsockopt,
     FILTER_FAIL(ENOPROTOOPT),
     {FILTER_IS(1, IPPROTO_TCP), FILTER_IS(2, TCP_FASTOPEN_CONNECT)}},

    /* What Landlock does not see of a file. */
    {SYS_getxattr, .action = FILTER_FAIL(EOPNOTSUPP)},
    {SYS_lgetxattr, .action = FILTER_FAIL(EOPNOTSUPP)},
    {SYS_fgetxattr, .action = FILTER_FAIL(EOPNOTSUPP)},
    {SYS_flistxattr, .action = FILTER_FAIL(EOPNOTSUPP)},
    {SYS_listxattr, .action = FILTER_FAIL(EOPNOTSUPP)},
    {SYS_llistxattr, .action = FILTER_FAIL(EOPNOTSUPP)},

    /* Each file system has requests of its own that change what is only open for reading. */
    {SYS_ioctl, FILTER_HOLD, {FILTER_IS(1, TIOCGPTPEER)}},
    {SYS_ioctl, FILTER_ALLOW, {IOCTL_KIND_IS('T')}}, /* terminals, and FIONREAD and its like */
    {SYS_ioctl, FILTER_ALLOW, {IOCTL_KIND_IS(SOCK_IOC_TYPE)}},
    {SYS_ioctl, FILTER_ALLOW, {FILTER_IS(1, FICLONE)}},
    {SYS_ioctl, FILTER_ALLOW, {FILTER_IS(1, FICLONERANGE)}},
    {SYS_ioctl, FILTER_ALLOW, {FILTER_IS(1, FS_IOC_FIEMAP)}},
    {SYS_ioctl, FILTER_ALLOW, {FILTER_IS(1, FS_IOC_GETFLAGS)}},
    {SYS_ioctl, FILTER_ALLOW, {FILTER_IS(1, FS_IOC_FSGETXATTR)}},
    {SYS_ioctl, .action = FILTER_FAIL(ENOTTY)},

    /* These can name any process of the user's. */
    {SYS_prlimit64, FILTER_ALLOW, {FILTER_IS(0, 0)}},
    {SYS_prlimit64, .action = FILTER_HOLD},
    {SYS_sched_setaffinity, .action = FILTER_HOLD},
    {SYS_sched_setparam, .action = FILTER_HOLD},
    {SYS_sched_setscheduler, .action = FILTER_HOLD},
    {SYS_sched_setattr, .action = FILTER_HOLD},
    {SYS_setpriority, FILTER_HOLD, {FILTER_IS(0, PRIO_PROCESS)}},
    {SYS_setpriority, .action = FILTER_FAIL(EPERM)},
    {SYS_ioprio_set, FILTER_HOLD, {FILTER_IS(0, IOPRIO_WHO_PROCESS)}},
    {SYS_ioprio_set, .action = FILTER_FAIL(EPERM)},

    /* System V objects and message queues are the host's. */
    {SYS_shmget, .action = FILTER_FAIL(ENOSYS)},
    {SYS_shmat, .action = FILTER_FAIL(ENOSYS)},
    {SYS_shmctl, .action = FILTER_FAIL(ENOSYS)},
    {SYS_semget, .action = FILTER_FAIL(ENOSYS)},
    {SYS_semop, .action = FILTER_FAIL(ENOSYS)},
    {SYS_semtimedop, .action = FILTER_FAIL(ENOSYS)},
    {SYS_semctl, .action = FILTER_FAIL(ENOSYS)},
    {SYS_msgget, .action = FILTER_FAIL(ENOSYS)},
    {SYS_msgsnd, .action = FILTER_FAIL(ENOSYS)},
    {SYS_msgrcv, .action = FILTER_FAIL(ENOSYS)},
    {SYS_msgctl, .action = FILTER_FAIL(ENOSYS)},
    {SYS_mq_open, .action = FILTER_FAIL(ENOSYS)},
    {SYS_mq_unlink, .action = FILTER_FAIL(ENOSYS)},
};

void filter_add(bool hears_looks, struct buf *out)
{
    filter_build(&(struct filter_needs){rows, COUNT(rows), .changes = true, .reads = true,
                                        .looks = hears_looks},
                 out);
}
