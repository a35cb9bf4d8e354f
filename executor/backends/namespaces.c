#include "executor/backends/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/file.h"

static bool setting_is(const char *path, const char *value)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    return file_read(path, 64, &text, &ignored) == 0 &&
           span_equals(span_trim(buf_span(&text)), value);
}

/* NULL if none of the usual ones is there. */
static const char *find_obstacle(void)
{
    if (setting_is("/proc/sys/user/max_user_namespaces", "0"))
        return "user namespaces are switched off; run: "
               "sudo sysctl -w user.max_user_namespaces=15000";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return "user namespaces are for root alone; run: "
               "sudo sysctl -w kernel.unprivileged_userns_clone=1";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
        return "AppArmor withholds user namespaces; in /usr/share/writ or Writ's deploy/, run: "
               "sudo ./install-apparmor.sh \"$(command -v writ)\"";
    if (prctl(PR_GET_SECCOMP) > 0)
        return "a container or another sandbox filters system calls here; for Docker, pass "
               "--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
               "--security-opt systempaths=unconfined";
    return NULL;
}

bool namespaces_in_doubt(void)
{
    return find_obstacle() != NULL;
}

const char *namespaces_remedy(void)
{
    const char *obstacle = find_obstacle();
    return obstacle ? obstacle
                    : "the kernel must allow unprivileged user namespaces; see the limits in "
                      "/proc/sys/user, and do not run in a chroot";
}

int namespaces_refused(struct error *err)
{
    return error_set(
        err, ERR_UNSUPPORTED,
        "%s\n  %s\n  or, for a weaker sandbox, mint the token with --allow sandbox:landlock",
        err->message, namespaces_remedy());
}

static int write_setting(const char *path, const char *text, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot set up a user namespace: %s", path);
    return 0;
}

static int raise_loopback(struct error *err)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    CLEANUP(fd_close) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_errno(err, "cannot set up the sandbox's loopback");
    return 0;
}

static int settle(uid_t uid, gid_t gid, bool new_network, struct error *err)
{
    /* These are the slow ones, so the child makes them while its parent goes on. */
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC | (new_network ? CLONE_NEWNET : 0)) < 0)
        return error_errno(err, "cannot create namespaces");
    CLEANUP(string_free) char *uid_map = xasprintf("%u %u 1", uid, uid);
    CLEANUP(string_free) char *gid_map = xasprintf("%u %u 1", gid, gid);
    if (write_setting("/proc/self/setgroups", "deny", err) < 0 ||
        write_setting("/proc/self/uid_map", uid_map, err) < 0 ||
        write_setting("/proc/self/gid_map", gid_map, err) < 0)
        return -1;
    return new_network ? raise_loopback(err) : 0;
}

/* The child reports a failure on `channel`. */
static pid_t clone_and_settle(unsigned long flags, bool new_network, int channel, struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    flags |= CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD;
    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    if (pid < 0) {
        error_format_errno(err, "cannot create namespaces");
        return namespaces_refused(err);
    }
    if (pid == 0 && settle(uid, gid, new_network, err) < 0) {
        namespaces_refused(err);
        channel_send_error(channel, err);
        _exit(1);
    }
    return pid;
}

pid_t namespaces_fork_ahead(int channel)
{
    struct error err;
    return clone_and_settle(0, true, channel, &err);
}

bool namespaces_enter_network(int network)
{
    CLEANUP(fd_close) int owner = ioctl(network, NS_GET_USERNS);
    /* A container's may belong to the user namespace that we are in, which cannot be entered. */
    return owner >= 0 && (setns(owner, CLONE_NEWUSER) == 0 || errno == EINVAL) &&
           setns(network, CLONE_NEWNET) == 0;
}

/* A go-between enters the network and makes the child, as its sibling. Returns in that child. */
static void clone_within(int network, int channel)
{
    struct error err;
    pid_t pid = -1;
    if (namespaces_enter_network(network)) {
        pid = clone_and_settle(CLONE_PARENT, false, channel, &err);
    } else {
        error_format_errno(&err, "cannot join the other run's network");
        namespaces_refused(&err);
    }
    if (pid == 0)
        return;
    if (pid < 0)
        channel_send_error(channel, &err);
    else
        channel_send(channel, "child", json_pack("{s:i}", "pid", pid));
    _exit(0);
}

pid_t namespaces_fork(int network, struct error *err)
{
    CLEANUP(fd_close) int near_end = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (channel_open(&near_end, &far_end, err) < 0)
        return -1;
    pid_t pid = network < 0 ? clone_and_settle(0, true, far_end, err) : fork();
    if (pid == 0 && network >= 0)
        clone_within(network, far_end);
    if (pid == 0)
        return 0;
    if (pid < 0)
        return network < 0 ? -1 : error_errno(err, "cannot start a process");
    fd_close(&far_end);

    for (char byte; recv(near_end, &byte, 1, MSG_PEEK) > 0;) {
        CLEANUP(message_done) struct message message = {0};
        int result = channel_receive(near_end, &message, err);
        waitpid(pid, NULL, 0);
        if (result < 0)
            return -1;
        pid = (pid_t)message_number(&message, "pid");
    }
    return pid;
}
