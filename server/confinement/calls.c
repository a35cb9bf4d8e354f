/*
 * A call that is not listed fails with ENOSYS, which libraries take for an older kernel. So glibc
 * goes from clone3, whose flags a filter cannot see, to clone.
 */
#include "server/confinement/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "server/confinement/sanitizer.h"

/* None changes a mode, an owner or a time, since Landlock would let that reach any file. */
static const char allowed[] =
    /* files */
    "read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 flock fsync fdatasync "
    "ftruncate fallocate sendfile stat fstat lstat newfstatat statx access faccessat faccessat2 "
    "statfs getdents64 getcwd readlink readlinkat mkdir mkdirat rename renameat renameat2 unlink "
    "unlinkat "
    /* sockets that it has */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg "
    /* waiting and time */
    "pipe pipe2 eventfd2 poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "futex nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time restart_syscall "
    /* memory */
    "brk mmap munmap mremap mprotect madvise mlock munlock "
    /* itself and its threads */
    "exit exit_group set_robust_list rseq sched_yield sched_getaffinity getcpu getpid gettid "
    "getuid geteuid getgid getegid getrusage uname sysinfo getrandom rt_sigaction rt_sigprocmask "
    "rt_sigreturn rt_sigpending rt_sigtimedwait sigaltstack";

/* The leak checker traces the threads from a process of its own. */
static const char for_sanitizers[] =
    "clone ptrace prctl wait4 getppid getdents getrlimit open openat";

/* A call that is allowed if the bits of an argument in `mask` have the value. */
struct argument_condition {
    int call;
    unsigned argument;
    uint32_t value;
    uint32_t mask;
};

#define WHOLE UINT32_MAX
#define SOCKET_KIND (WHOLE & ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK))
#define NAMESPACES                                                                                \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)

static const struct argument_condition conditions[] = {
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD | NAMESPACES},
    {SCMP_SYS(prctl), 0, PR_SET_NAME, WHOLE},
    {SCMP_SYS(prlimit64), 0, 0, WHOLE},
    {SCMP_SYS(socketpair), 0, AF_UNIX, WHOLE},

    /* Before its third ABI, Landlock lets a file that is opened for reading be truncated. */
    {SCMP_SYS(openat), 2, 0, O_TRUNC},
    {SCMP_SYS(openat), 2, O_WRONLY, O_ACCMODE},
    {SCMP_SYS(openat), 2, O_RDWR, O_ACCMODE},

    /* Not F_SETOWN, which would aim signals at another process. */
    {SCMP_SYS(fcntl), 1, F_DUPFD_CLOEXEC, WHOLE},
    {SCMP_SYS(fcntl), 1, F_GETFD, WHOLE},
    {SCMP_SYS(fcntl), 1, F_SETFD, WHOLE},
    {SCMP_SYS(fcntl), 1, F_GETFL, WHOLE},
    {SCMP_SYS(fcntl), 1, F_SETFL, WHOLE},
    {SCMP_SYS(fcntl), 1, F_GETLK, WHOLE},
    {SCMP_SYS(fcntl), 1, F_SETLK, WHOLE},

    {SCMP_SYS(ioctl), 1, FIONBIO, WHOLE},
    {SCMP_SYS(ioctl), 1, FIONREAD, WHOLE},
    {SCMP_SYS(ioctl), 1, SIOCGIFINDEX, WHOLE}, /* for a name server such as fe80::1%eth0 */
};

struct filter_builder {
    scmp_filter_ctx context;
    int failure; /* the first, as libseccomp gives it */
};

static void add(struct filter_builder *filter, int call, unsigned count,
                const struct scmp_arg_cmp tests[])
{
    if (filter->failure == 0)
        filter->failure =
            seccomp_rule_add_array(filter->context, SCMP_ACT_ALLOW, call, count, tests);
}

static struct scmp_arg_cmp test_of(unsigned argument, uint32_t value, uint32_t mask)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static void allow_if(struct filter_builder *filter, struct argument_condition when)
{
    struct scmp_arg_cmp test = test_of(when.argument, when.value, when.mask);
    add(filter, when.call, 1, &test);
}

static void allow_named(struct filter_builder *filter, const char *names)
{
    struct span rest = span_of(names);
    for (struct span piece; span_next(&rest, ' ', &piece);) {
        CLEANUP(string_free) char *name = span_dup(piece);
        /* A negative number is a call that this architecture or this libseccomp lacks. */
        int call = seccomp_syscall_resolve_name(name);
        if (call >= 0)
            add(filter, call, 0, NULL);
    }
}

static void allow_family(struct filter_builder *filter, uint32_t family)
{
    struct scmp_arg_cmp tests[] = {test_of(0, family, WHOLE), test_of(1, SOCK_STREAM, SOCKET_KIND)};
    add(filter, SCMP_SYS(socket), COUNT(tests), tests);
    tests[1] = test_of(1, SOCK_DGRAM, SOCKET_KIND);
    add(filter, SCMP_SYS(socket), COUNT(tests), tests);
}

static void allow_all(struct filter_builder *filter)
{
    allow_named(filter, allowed);
    for (size_t i = 0; i < COUNT(conditions); i++)
        allow_if(filter, conditions[i]);
    allow_if(filter, (struct argument_condition){SCMP_SYS(kill), 0, (uint32_t)getpid(), WHOLE});
    allow_if(filter, (struct argument_condition){SCMP_SYS(tgkill), 0, (uint32_t)getpid(), WHOLE});
    allow_family(filter, AF_UNIX);
    allow_family(filter, AF_INET);
    allow_family(filter, AF_INET6);
    if (sanitizer_is_linked())
        allow_named(filter, for_sanitizers);
}

int calls_restrict(void)
{
    struct filter_builder filter = {.context = seccomp_init(SCMP_ACT_ERRNO(ENOSYS))};
    if (!filter.context)
        abort();
    seccomp_attr_set(filter.context, SCMP_FLTATR_API_SYSRAWRC, 1);
    /* Without it, older kernels slow a filtered process to guard it from itself. */
    seccomp_attr_set(filter.context, SCMP_FLTATR_CTL_SSB, 1);
    allow_all(&filter);
    /* A fault in the rules must not pass for a system that lacks seccomp. */
    int failure = filter.failure < 0 ? EDOM : -seccomp_load(filter.context);
    seccomp_release(filter.context);
    errno = failure;
    return failure ? -1 : 0;
}
