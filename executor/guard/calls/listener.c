#include "executor/guard/calls/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/landlock_abi.h"
#include "executor/guard/calls/attributes.h"
#include "executor/guard/calls/names.h"
#include "executor/guard/calls/opens.h"

/* From Linux 6.6: the caller and the guard take turns on one processor, which is much faster. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

/* Only a race with another writer makes a call start again more than twice. */
#define MAX_TRIES 64

static int carry_out(struct scene *scene, const struct call *call,
                     const struct operation *operation)
{
    if (operation->kind <= OPERATION_LOOK)
        return opens_handle(scene, call, operation);
    if (operation->kind <= OPERATION_LINK)
        return names_handle(scene, call, operation);
    return attributes_handle(scene, call, operation);
}

static int handle(struct scene *scene, const struct call *call)
{
    struct operation operation;
    int result = 0;
    if (!operation_read(call, &operation, &result))
        return scene->on_other_call ? scene->on_other_call(scene->context, call) : CALL_TO_KERNEL;

    /* An older Landlock lets a file be emptied by whoever may read it. */
    if (!scene->sees_truncation && call->number == SYS_openat2)
        return ENOSYS;
    int access = operation.flags & O_ACCMODE;
    if (!scene->sees_truncation && operation.kind == OPERATION_OPEN && operation.flags & O_TRUNC &&
        access != O_WRONLY && access != O_RDWR)
        return EACCES;
    if (result != 0)
        return result;
    result = CALL_AGAIN;
    for (int tries = 0; result == CALL_AGAIN && tries < MAX_TRIES; tries++)
        result = carry_out(scene, call, &operation);
    return result;
}

void listener_handle(struct scene *scene, const struct call *call)
{
    call_finish(call, handle(scene, call));
}

/* False once init has ended. Until then it adopts the orphans, so any other child is a helper. */
static bool reap(struct helpers *helpers, int signals, pid_t init)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) < 0)
        return false;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0; helpers->count--)
        if (pid == init)
            return false;
    return true;
}

void listener_serve(struct scene *scene, int trap, pid_t init)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigprocmask(SIG_BLOCK, &heard, NULL);
    signal(SIGXFSZ, SIG_IGN);
    CLEANUP(fd_close) int signals = signalfd(-1, &heard, SFD_CLOEXEC);
    CLEANUP(fd_close) int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    ioctl(trap, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    scene->sees_truncation = landlock_abi() >= LANDLOCK_ABI_TRUNCATE;

    const struct overseer *overseer = scene->overseer;
    struct helpers helpers = {0};
    enum { TRAP, CHILDREN, DEPUTY, OVERSEER };
    struct pollfd sources[OVERSEER + OVERSEER_SOURCES] = {{trap, POLLIN, 0},
                                                          {signals, POLLIN, 0},
                                                          {scene->deputy, 0, 0},
                                                          {scene->channel, POLLIN, 0},
                                                          {-1, 0, 0}};
    if (overseer)
        overseer->begin(overseer->context, scene);
    while (signals >= 0 && proc >= 0) {
        int timeout_ms = overseer ? overseer->wait_on(overseer->context, sources + OVERSEER) : -1;
        if (poll(sources, COUNT(sources), timeout_ms) < 0 && errno != EINTR)
            break;
        /* A change of rights comes before any decision. */
        bool has_call = sources[TRAP].revents & POLLIN;
        if ((overseer ? !overseer->attend(overseer->context, sources + OVERSEER, !has_call)
                      : sources[OVERSEER].revents != 0) ||
            (sources[CHILDREN].revents && !reap(&helpers, signals, init)))
            break;
        if (sources[DEPUTY].revents) {
            scene->on_hang_up(scene->context);
            sources[DEPUTY].fd = -1;
        }

        struct call call = {trap, proc, .helpers = &helpers};
        if (has_call && call_receive(&call))
            listener_handle(scene, &call);
        else if (sources[TRAP].revents & POLLHUP)
            sources[TRAP].fd = -1;
    }
    if (overseer)
        overseer->end(overseer->context);
}
