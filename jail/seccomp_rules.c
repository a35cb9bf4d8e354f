/*
 * A build tool: compiles the sandbox's system call filters and prints them as C.
 *
 * A call that is not listed fails with ENOSYS, which programs take for an older kernel. That is the
 * right answer for clone3 and io_uring, whose arguments and operations a filter cannot see.
 *
 * Each run waits while the kernel translates the filter, so it is kept short: a test for each range
 * of calls with one verdict. libseccomp, whose own is four times as long, gives only the numbers.
 */
#include <errno.h>
#include <linux/btrfs.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/macros.h"
#include "jail/shared/process.h"

static const char allowed[] =
    /* files */
    "open openat openat2 creat close close_range read write pread64 pwrite64 readv writev preadv "
    "pwritev preadv2 pwritev2 lseek dup dup2 dup3 fcntl flock fsync fdatasync sync syncfs "
    "sync_file_range truncate ftruncate fallocate fadvise64 readahead sendfile splice tee vmsplice "
    "copy_file_range stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
    "getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link "
    "linkat unlink unlinkat symlink symlinkat readlink readlinkat mknod mknodat chmod fchmod "
    "fchmodat fchmodat2 chown fchown lchown fchownat umask utime utimes futimesat utimensat "
    "getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr "
    "removexattr lremovexattr fremovexattr io_setup io_destroy io_submit io_cancel io_getevents "
    "io_pgetevents "
    /* waiting and time */
    "pipe pipe2 poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait "
    "epoll_pwait epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
    "timerfd_gettime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch futex "
    "futex_waitv futex_wait futex_wake futex_requeue nanosleep clock_nanosleep clock_gettime "
    "clock_getres gettimeofday time times alarm getitimer setitimer timer_create timer_settime "
    "timer_gettime timer_getoverrun timer_delete pause restart_syscall "
    /* memory */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall memfd_create membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy "
    "set_mempolicy mbind map_shadow_stack riscv_flush_icache "
    /* processes; debuggers work, since only the sandbox's own processes can be named */
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid setpgid "
    "getpgrp getsid setsid set_tid_address set_robust_list get_robust_list rseq arch_prctl prctl "
    "personality getrlimit setrlimit prlimit64 getrusage getpriority setpriority ioprio_get "
    "ioprio_set sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval getcpu uname sysinfo getrandom pidfd_open "
    "ptrace process_vm_readv process_vm_writev seccomp landlock_create_ruleset landlock_add_rule "
    "landlock_restrict_self "
    /* identity, of which the namespace has only one */
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
    "setresuid setresgid setfsuid setfsgid setgroups capget capset "
    /* signals */
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigtimedwait rt_sigsuspend rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack "
    /* the use of sockets; their creation is filtered below */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg "
    /* IPC, within its namespace */
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
    "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr ";

/* These get EPERM, for a message that says what is wrong. */
static const char refused[] = "mount chroot setns bpf perf_event_open ";

/*
 * Init makes these calls after it has taken on the filter. A second one keeps them from commands.
 */
static const char for_mounting[] =
    "fsopen fspick fsconfig fsmount open_tree move_mount mount_setattr pivot_root umount2 ";

/* Any higher number, such as one of the x32 ABI, is unknown. */
#define CALLS_MAX 8192

/* The filter ends in one return for each of these, and a jump names one or goes on. */
enum filter_verdict { UNKNOWN, REFUSED, ALLOWED, GO_ON };

static const uint32_t returns[] = {
    [UNKNOWN] = SECCOMP_RET_ERRNO | ENOSYS,
    [REFUSED] = SECCOMP_RET_ERRNO | EPERM,
    [ALLOWED] = SECCOMP_RET_ALLOW,
};

/* A jump reaches 255 steps at most. */
struct filter_program {
    struct filter_step {
        uint16_t code;
        uint32_t value;
        unsigned yes; /* a verdict, or GO_ON plus the steps to skip */
        unsigned no;
    } steps[UINT8_MAX - COUNT(returns)];
    unsigned count;
};

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "seccomp_rules: %s\n", why);
    exit(1);
}

static void add(struct filter_program *filter, struct filter_step step)
{
    if (filter->count == COUNT(filter->steps))
        fail("the filter is too long for its jumps");
    filter->steps[filter->count++] = step;
}

static struct filter_step load(size_t offset)
{
    return (struct filter_step){BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, GO_ON, GO_ON};
}

/* Of each argument that is tested, the kernel too reads only 32 bits. */
static struct filter_step load_argument(size_t index)
{
    return load(offsetof(struct seccomp_data, args) + index * sizeof(uint64_t) + TRAP_LOW_WORD);
}

static struct filter_step jump(uint16_t test, uint32_t value, unsigned yes, unsigned no)
{
    return (struct filter_step){BPF_JMP | BPF_K | test, value, yes, no};
}

/* The last of `steps` gives a verdict either way. */
static void add_check(struct filter_program *filter, int call, const struct filter_step *steps,
                      unsigned count)
{
    if (call < 0)
        fail("this architecture lacks a call whose arguments are checked");
    add(filter, jump(BPF_JEQ, (uint32_t)call, GO_ON, GO_ON + count));
    for (unsigned i = 0; i < count; i++)
        add(filter, steps[i]);
}

static void add_checks(struct filter_program *filter)
{
    /* Two type into a terminal. A snapshot would copy denied files from under their covers. */
    const struct filter_step request[] = {
        load_argument(1),
        jump(BPF_JEQ, TIOCSTI, UNKNOWN, GO_ON),
        jump(BPF_JEQ, TIOCLINUX, UNKNOWN, GO_ON),
        jump(BPF_JEQ, BTRFS_IOC_SNAP_CREATE, UNKNOWN, GO_ON),
        jump(BPF_JEQ, BTRFS_IOC_SNAP_CREATE_V2, UNKNOWN, ALLOWED),
    };
    add_check(filter, SCMP_SYS(ioctl), request, COUNT(request));

    /*
     * Every other namespace needs a capability, which only a new user namespace would bring. EPERM
     * is what programs with a sandbox of their own expect of a host that forbids them.
     */
    const struct filter_step flags[] = {load_argument(0),
                                        jump(BPF_JSET, CLONE_NEWUSER, REFUSED, ALLOWED)};
    add_check(filter, SCMP_SYS(clone), flags, COUNT(flags));
    add_check(filter, SCMP_SYS(unshare), flags, COUNT(flags));

    /* Other families, such as vsock, are not confined by a network namespace. */
    const struct filter_step family[] = {
        load_argument(0),
        jump(BPF_JEQ, AF_UNIX, ALLOWED, GO_ON),
        jump(BPF_JEQ, AF_INET, ALLOWED, GO_ON),
        jump(BPF_JEQ, AF_INET6, ALLOWED, GO_ON),
        jump(BPF_JEQ, AF_NETLINK, GO_ON, UNKNOWN),
        load_argument(2),
        jump(BPF_JEQ, NETLINK_ROUTE, ALLOWED, UNKNOWN),
    };
    add_check(filter, seccomp_syscall_resolve_name("socket"), family, COUNT(family));
    const struct filter_step pair[] = {load_argument(0), jump(BPF_JEQ, AF_UNIX, ALLOWED, UNKNOWN)};
    add_check(filter, seccomp_syscall_resolve_name("socketpair"), pair, COUNT(pair));
}

/* `connecting` is the verdict on a new Unix socket that must connect before it can send. */
static void add_unix_checks(struct filter_program *filter, enum filter_verdict connecting)
{
    const char *calls[] = {"socket", "socketpair"};
    const enum filter_verdict verdicts[] = {connecting, ALLOWED};
    for (size_t i = 0; i < COUNT(calls); i++) {
        const struct filter_step kind[] = {
            load_argument(0),
            jump(BPF_JEQ, AF_UNIX, GO_ON, ALLOWED),
            load_argument(1),
            {BPF_ALU | BPF_AND | BPF_K, ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK), GO_ON, GO_ON},
            jump(BPF_JEQ, SOCK_STREAM, verdicts[i], GO_ON),
            jump(BPF_JEQ, SOCK_SEQPACKET, verdicts[i], REFUSED),
        };
        add_check(filter, seccomp_syscall_resolve_name(calls[i]), kind, COUNT(kind));
    }
}

static void add_connecting_checks(struct filter_program *filter)
{
    add_unix_checks(filter, ALLOWED);
}

static void add_pairs_checks(struct filter_program *filter)
{
    add_unix_checks(filter, REFUSED);
}

static void judge(enum filter_verdict verdicts[CALLS_MAX], enum filter_verdict verdict,
                  const char *names)
{
    for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
        char name[64];
        snprintf(name, sizeof(name), "%.*s", (int)(end - names), names);
        /* A negative number is a call that this architecture or this libseccomp lacks. */
        int call = seccomp_syscall_resolve_name(name);
        if (call >= CALLS_MAX)
            fail("this architecture's calls have numbers that are too high");
        if (call >= 0)
            verdicts[call] = verdict;
    }
}

/* What passes the last range falls on the first return, which is UNKNOWN. */
static void add_ranges(struct filter_program *filter,
                       const enum filter_verdict verdicts[CALLS_MAX + 1])
{
    for (uint32_t call = 0; call < CALLS_MAX; call++)
        if (verdicts[call] != verdicts[call + 1])
            add(filter, jump(BPF_JGT, call, GO_ON, verdicts[call]));
}

static unsigned distance(const struct filter_program *filter, unsigned from, unsigned target)
{
    return target >= GO_ON ? target - GO_ON : filter->count + target - from - 1;
}

static void print(const char *name, const enum filter_verdict verdicts[CALLS_MAX + 1],
                  void (*checks)(struct filter_program *))
{
    struct filter_program filter = {0};
    add(&filter, load(offsetof(struct seccomp_data, arch)));
    add(&filter, jump(BPF_JEQ, seccomp_arch_native(), GO_ON, UNKNOWN));
    add(&filter, load(offsetof(struct seccomp_data, nr)));
    if (checks)
        checks(&filter);
    add_ranges(&filter, verdicts);

    printf("static const struct sock_filter %s[] = {\n", name);
    for (unsigned i = 0; i < filter.count; i++) {
        const struct filter_step *step = &filter.steps[i];
        printf("{0x%02x, %u, %u, 0x%x},\n", step->code, distance(&filter, i, step->yes),
               distance(&filter, i, step->no), step->value);
    }
    for (size_t i = 0; i < COUNT(returns); i++)
        printf("{0x%02x, 0, 0, 0x%x},\n", BPF_RET | BPF_K, returns[i]);
    printf("};\n");
}

int main(void)
{
    enum filter_verdict verdicts[CALLS_MAX + 1] = {UNKNOWN};
    judge(verdicts, ALLOWED, allowed);
    judge(verdicts, REFUSED, refused);
    judge(verdicts, ALLOWED, for_mounting);
    print("main_filter", verdicts, add_checks);

    for (size_t call = 0; call < CALLS_MAX; call++)
        verdicts[call] = ALLOWED;
    print("connecting_filter", verdicts, add_connecting_checks);
    print("pairs_filter", verdicts, add_pairs_checks);
    judge(verdicts, REFUSED, for_mounting);
    print("mount_filter", verdicts, NULL);

    if (fflush(stdout) != 0)
        fail("cannot print");
    return 0;
}
