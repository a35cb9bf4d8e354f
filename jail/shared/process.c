#include "jail/shared/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/linux.h"
#include "jail/shared/landlock.h"

static int raise_loopback(struct error *err)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    CLEANUP(fd_close) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_errno(err, "cannot set up the sandbox's loopback");
    return 0;
}

int process_unshare(bool new_network, struct error *err)
{
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC | (new_network ? CLONE_NEWNET : 0)) < 0)
        return error_errno(err, "cannot create namespaces");
    return new_network ? raise_loopback(err) : 0;
}

int process_join_cgroups(const struct strings *groups, struct error *err)
{
    for (size_t i = 0; i < groups->count; i++) {
        CLEANUP(string_free) char *path = path_join(groups->items[i], "cgroup.procs");
        CLEANUP(fd_close) int members = open(path, O_WRONLY | O_CLOEXEC);
        if (members < 0 || write(members, "0", 1) < 0)
            return error_errno(err, "cannot join the control group %s", groups->items[i]);
    }
    return 0;
}

void process_yield_memory(void)
{
    CLEANUP(fd_close) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, PROCESS_FIRST_TO_GO, strlen(PROCESS_FIRST_TO_GO));
}

int process_drop_capabilities(struct error *err)
{
    /* With no_new_privs, not even uid 0 gets a capability back from exec. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
        return error_errno(err, "cannot drop privileges");
    return 0;
}

int process_set_trap(struct span filter, struct error *err)
{
    struct sock_fprog program = {(unsigned short)(filter.len / sizeof(struct sock_filter)),
                                 (struct sock_filter *)filter.data};
    /* A signal must not restart a call that we have carried out already. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    int trap = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
                   ? -1
                   : (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (trap >= 0)
        return trap;
    return error_set(err, ERR_UNSUPPORTED, "%s",
                     errno == EBUSY ? "a container or another sandbox around this one already uses "
                                      "seccomp notification, and the kernel allows one user"
                                    : "this kernel lacks the seccomp notification of Linux 5.19");
}

int process_enter_domain(int rules, struct error *err)
{
    pid_t parent = getppid();
    bool reached = kill(parent, 0) == 0;
    if (landlock_enforce(rules, err) < 0)
        return -1;
    if (!reached || kill(parent, 0) == 0 || errno != EPERM)
        return error_set(err, ERR_UNSUPPORTED, "Landlock does not hold signals back here");
    return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? error_errno(err, "cannot adopt orphans") : 0;
}

int process_make_terminal(int *master, int *slave, struct error *err)
{
    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*master < 0 || unlockpt(*master) < 0 ||
        (*slave = ioctl(*master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(*slave, TIOCSCTTY, 0) < 0)
        return error_errno(err, "cannot open a terminal in the sandbox");
    return 0;
}

int process_imitate_terminal(int terminal, const int stdio[3], struct error *err)
{
    int model = isatty(stdio[0]) ? stdio[0] : isatty(stdio[1]) ? stdio[1] : stdio[2];
    struct termios modes;
    struct winsize size;
    if (tcgetattr(model, &modes) < 0 || ioctl(model, TIOCGWINSZ, &size) < 0)
        return error_errno(err, "cannot read the terminal's settings");
    /* In a pipeline the caller's terminal stays in line mode, and has echoed already. */
    if (!isatty(stdio[STDOUT_FILENO]))
        modes.c_lflag &= ~(tcflag_t)ECHO;
    if (tcsetattr(terminal, TCSANOW, &modes) < 0 || ioctl(terminal, TIOCSWINSZ, &size) < 0)
        return error_errno(err, "cannot set up the sandbox's terminal");
    return 0;
}

int process_open_terminal(int *master, int *slave, struct error *err)
{
    if (!isatty(0) && !isatty(1) && !isatty(2))
        return 0;
    if (process_make_terminal(master, slave, err) < 0 ||
        process_imitate_terminal(*slave, (int[]){0, 1, 2}, err) < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && dup2(*slave, fd) < 0)
            return error_errno(err, "cannot attach the sandbox's terminal");
    return 0;
}
