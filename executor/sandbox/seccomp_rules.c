/*
 * A build tool: compiles the sandbox's system call filter and prints it as a C initialiser.
 *
 * A call that is not listed fails with ENOSYS, which programs take for an older kernel. That is the
 * right answer for clone3 and io_uring, whose arguments and operations a filter cannot see.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/macros.h"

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
static const char refused[] = "mount umount2 pivot_root chroot setns bpf perf_event_open ";

/* Other families, such as vsock, are not confined by a network namespace. */
static const int socket_families[] = {AF_UNIX, AF_INET, AF_INET6};

/* These type into a terminal. */
static const uint32_t refused_ioctls[] = {TIOCSTI, TIOCLINUX};

static void must(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "seccomp_rules: %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

static void add_names(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
        char name[64];
        snprintf(name, sizeof(name), "%.*s", (int)(end - names), names);
        /* A negative number is a call that this architecture or this libseccomp lacks. */
        int call = seccomp_syscall_resolve_name(name);
        if (call >= 0)
            must(seccomp_rule_add(filter, action, call, 0), name);
    }
}

static void allow_masked(scmp_filter_ctx filter, int call, unsigned argument, uint32_t mask,
                         uint32_t value)
{
    struct scmp_arg_cmp test = {argument, SCMP_CMP_MASKED_EQ, mask, value};
    must(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &test), "a rule on an argument");
}

/*
 * The kernel reads only 32 bits of the request, and libseccomp has no masked "not equal". So allow
 * each prefix of bits that leaves a refused request and leads to no other.
 */
static void allow_other_ioctls(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < COUNT(refused_ioctls); i++) {
        for (unsigned bit = 0; bit < 32; bit++) {
            uint32_t mask = UINT32_MAX << bit;
            uint32_t prefix = (refused_ioctls[i] ^ 1U << bit) & mask;
            bool clear = true;
            for (size_t other = 0; other < COUNT(refused_ioctls); other++)
                clear &= (refused_ioctls[other] & mask) != prefix;
            if (clear)
                allow_masked(filter, SCMP_SYS(ioctl), 1, mask, prefix);
        }
    }
}

static void print_filter(scmp_filter_ctx filter)
{
    FILE *program = tmpfile();
    must(program ? seccomp_export_bpf(filter, fileno(program)) : -errno, "export");
    rewind(program);
    for (struct sock_filter step; fread(&step, sizeof(step), 1, program) == 1;)
        printf("{0x%02x, %u, %u, 0x%x},\n", step.code, step.jt, step.jf, step.k);
    fclose(program);
    must(fflush(stdout) == 0 ? 0 : -errno, "print");
}

int main(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    must(filter ? 0 : -ENOMEM, "start");
    must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)), "architecture");
    must(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "binary search");

    add_names(filter, SCMP_ACT_ALLOW, allowed);
    add_names(filter, SCMP_ACT_ERRNO(EPERM), refused);
    allow_other_ioctls(filter);

    /* Every other namespace needs a capability, which only a new user namespace would bring. */
    allow_masked(filter, SCMP_SYS(clone), 0, CLONE_NEWUSER, 0);
    allow_masked(filter, SCMP_SYS(unshare), 0, CLONE_NEWUSER, 0);

    for (size_t i = 0; i < COUNT(socket_families); i++)
        allow_masked(filter, SCMP_SYS(socket), 0, UINT32_MAX, (uint32_t)socket_families[i]);
    allow_masked(filter, SCMP_SYS(socketpair), 0, UINT32_MAX, AF_UNIX);
    must(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
                          SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE)),
         "netlink");

    print_filter(filter);
    seccomp_release(filter);
    return 0;
}
