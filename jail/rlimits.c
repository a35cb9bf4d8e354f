#include "jail/rlimits.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MILLIS_A_CPU 1000

static int lower(unsigned resource, int64_t value, const char *flag, struct error *err)
{
    struct rlimit limit = {0};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_max > (rlim_t)value)
        limit.rlim_max = (rlim_t)value;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(resource, &limit) < 0 ? error_errno(err, "cannot enforce %s", flag) : 0;
}

/* The kernel never holds the host's root to the count, whatever its number is in here. */
static bool is_held_to_count(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NPROC, &limit) < 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){0, limit.rlim_max}) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return pid < 0 && errno == EAGAIN;
}

/* The kernel counts processes by user namespace. */
static int bound_pids(int64_t pids, struct error *err)
{
    if (getppid() != 1 || !is_held_to_count())
        return error_set(err, ERR_UNSUPPORTED,
                         "cannot enforce --pids %s without a control group; run in one that you "
                         "can write, as `systemd-run --user --scope` gives",
                         getppid() == 1 ? "for root" : "on this backend");
    return lower(RLIMIT_NPROC, pids + 1, "--pids", err); /* init is one of them */
}

/* Keeps whole processors, from a random one on so that runs spread out, and forbids a change. */
static int bound_cpu(int64_t millis, struct error *err)
{
    cpu_set_t usable;
    cpu_set_t kept;
    unsigned random = 0;
    CPU_ZERO(&kept);
    if (sched_getaffinity(0, sizeof(usable), &usable) < 0 ||
        getrandom(&random, sizeof(random), 0) < 0)
        return error_errno(err, "cannot enforce --cpu");
    unsigned count = (unsigned)CPU_COUNT(&usable);
    for (size_t cpu = 0, place = random % count; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &usable) && (int64_t)(place++ % count) * MILLIS_A_CPU < millis)
            CPU_SET(cpu, &kept);

    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (sched_setaffinity(0, sizeof(kept), &kept) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) < 0)
        return error_errno(err, "cannot enforce --cpu");
    return 0;
}

int rlimits_impose(const struct jail_limits *limits, struct error *err)
{
    if ((limits->pids && bound_pids(limits->pids, err) < 0) ||
        (limits->cpu_millis && bound_cpu(limits->cpu_millis, err) < 0))
        return -1;
    /* Not the address space, of which runtimes reserve far more than they use. */
    return limits->memory_bytes ? lower(RLIMIT_DATA, limits->memory_bytes, "--memory", err) : 0;
}
