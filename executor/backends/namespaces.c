#include "executor/backends/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "executor/backends/obstacles.h"
#include "jail/shared/message.h"
#include "jail/shared/process.h"

/* Room for clone() itself, and for a signal's frame. */
#define OWN_STACK_BYTES 16384

/* The sanitizer would take what the child leaves on the stack and the heap for faults of ours. */
#ifdef __SANITIZE_ADDRESS__
#define SHARED_MEMORY 0
#else
#define SHARED_MEMORY (CLONE_VM | CLONE_VFORK)
#endif

int namespaces_refused(struct error *err)
{
    CLEANUP(string_free) char *remedy = obstacles_remedy();
    return error_set(
        err, ERR_UNSUPPORTED,
        "%s\n  %s\n  or, for a weaker sandbox, mint the token with --allow sandbox:landlock",
        err->message, remedy);
}

static int write_setting(const char *path, const char *text, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot set up a user namespace: %s", path);
    return 0;
}

/* An exec takes every capability from a user who is not root, but for the ambient ones. */
static int keep_capabilities(struct error *err)
{
    static const unsigned needed[] = {CAP_SYS_ADMIN, CAP_NET_ADMIN, CAP_DAC_OVERRIDE,
                                      CAP_DAC_READ_SEARCH, CAP_FOWNER};
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    bool kept = syscall(SYS_capget, &header, sets) == 0;
    for (size_t i = 0; i < COUNT(needed); i++)
        sets[CAP_TO_INDEX(needed[i])].inheritable |= 1U << needed[i] % 32;
    kept = kept && syscall(SYS_capset, &header, sets) == 0;
    for (size_t i = 0; i < COUNT(needed) && kept; i++)
        kept = prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, needed[i], 0, 0) == 0;
    return kept ? 0 : error_errno(err, "cannot keep capabilities in a user namespace");
}

static int settle(uid_t uid, gid_t gid, struct error *err)
{
    CLEANUP(string_free) char *uid_map = xasprintf("%u %u 1", uid, uid);
    CLEANUP(string_free) char *gid_map = xasprintf("%u %u 1", gid, gid);
    if (write_setting("/proc/self/setgroups", "deny", err) < 0 ||
        write_setting("/proc/self/uid_map", uid_map, err) < 0 ||
        write_setting("/proc/self/gid_map", gid_map, err) < 0)
        return -1;
    return keep_capabilities(err);
}

/*
 * For a child that we wait for, or that has a copy of our memory. As with vfork(), it goes on down
 * our stack. An array for it would cost a fault for each page, since the compiler probes them all.
 */
__attribute__((noinline)) static pid_t clone_below(int (*start)(void *), int flags, void *context)
{
    return clone(start, (char *)__builtin_frame_address(0) - OWN_STACK_BYTES, flags | SIGCHLD,
                 context);
}

struct newcomer {
    const struct namespaces_child *child;
    uid_t uid;
    gid_t gid;
};

static int settle_and_become(void *context)
{
    const struct newcomer *newcomer = context;
    const struct namespaces_child *child = newcomer->child;
    struct error err;
    if (settle(newcomer->uid, newcomer->gid, &err) < 0)
        jail_send_failure(child->channel, JAIL_STAGE_NAMESPACES, &err);
    else
        child->become(child);
    _exit(1);
}

/* Until its exec the child runs in our memory, while we wait. That spares both of us a copy. */
static pid_t clone_and_settle(int flags, const struct namespaces_child *child, struct error *err)
{
    struct newcomer newcomer = {child, geteuid(), getegid()};
    pid_t pid = clone_below(settle_and_become, flags | SHARED_MEMORY | CLONE_NEWUSER | CLONE_NEWPID,
                            &newcomer);
    if (pid >= 0)
        return pid;
    error_format_errno(err, "cannot create namespaces");
    return namespaces_refused(err);
}

static bool enter(int namespace)
{
    CLEANUP(fd_close) int owner = ioctl(namespace, NS_GET_USERNS);
    /* A container's may belong to the user namespace that we are in, which cannot be entered. */
    return owner >= 0 && (setns(owner, CLONE_NEWUSER) == 0 || errno == EINVAL) &&
           setns(namespace, 0) == 0;
}

static bool enter_new_mounts(void)
{
    struct error ignored;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && settle(uid, gid, &ignored) == 0;
}

struct namespace_visit {
    int namespace;
    bool (*act)(void *context);
    void *context;
    int failure; /* an errno, or 0 */
};

static int enter_and_act(void *context)
{
    struct namespace_visit *visit = context;
    bool entered =
        visit->namespace == NAMESPACES_NEW_MOUNTS ? enter_new_mounts() : enter(visit->namespace);
    visit->failure = entered && (!visit->act || visit->act(visit->context)) ? 0
                     : errno                                                ? errno
                                                                            : EIO;
    return 0;
}

bool namespaces_visit(int namespace, bool (*act)(void *context), void *context)
{
    struct namespace_visit visit = {namespace, act, context, EIO};
    pid_t child = clone_below(enter_and_act, CLONE_VM | CLONE_VFORK | CLONE_FILES, &visit);
    if (child < 0)
        return false;
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    errno = visit.failure;
    return visit.failure == 0;
}

/*
 * A go-between enters the network and makes the child, as its sibling. It writes the child's pid to
 * `news`, or -1 and then the error.
 */
static _Noreturn void clone_within(int network, const struct namespaces_child *child, int news)
{
    struct error err = {0};
    pid_t pid = -1;
    if (enter(network)) {
        pid = clone_and_settle(CLONE_PARENT, child, &err);
    } else {
        error_format_errno(&err, "cannot join the other run's network");
        namespaces_refused(&err);
    }
    bool told = write(news, &pid, sizeof(pid)) == sizeof(pid);
    if (pid < 0)
        jail_send_failure(news, JAIL_STAGE_OTHER, &err);
    _exit(!told);
}

pid_t namespaces_spawn(int network, const struct namespaces_child *child, struct error *err)
{
    if (network < 0)
        return clone_and_settle(0, child, err);
    CLEANUP(fd_close) int near_end = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(&near_end, &far_end, err) < 0)
        return -1;
    pid_t go_between = fork();
    if (go_between < 0)
        return error_errno(err, "cannot start a process");
    if (go_between == 0)
        clone_within(network, child, far_end);
    fd_close(&far_end);
    while (waitpid(go_between, NULL, 0) < 0 && errno == EINTR)
        continue;

    pid_t pid = -1;
    if (read(near_end, &pid, sizeof(pid)) == sizeof(pid) && pid > 0)
        return pid;
    CLEANUP(jail_message_done) struct jail_message failure = {0};
    return jail_receive(near_end, &failure, err) < 0 ? -1 : jail_unexpected(&failure, err);
}

static void make_the_rest(const struct namespaces_child *child)
{
    struct error err;
    if (process_unshare(true, &err) < 0)
        jail_send_failure(child->channel, JAIL_STAGE_NAMESPACES, &err);
    else
        jail_send_fds(child->channel, JAIL_READY, NULL, 0);
}

int namespaces_try(struct error *err)
{
    CLEANUP(fd_close) int near_end = -1;
    CLEANUP(fd_close) int far_end = -1;
    if (unix_socket_pair(&near_end, &far_end, err) < 0)
        return -1;
    pid_t pid =
        clone_and_settle(0, &(struct namespaces_child){make_the_rest, .channel = far_end}, err);
    if (pid < 0)
        return -1;
    fd_close(&far_end);
    CLEANUP(jail_message_done) struct jail_message ready = {0};
    int result = jail_expect(near_end, JAIL_READY, &ready, err);
    waitpid(pid, NULL, 0);
    return result < 0 ? namespaces_refused(err) : 0;
}
