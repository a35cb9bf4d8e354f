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

static int carry_out(struct call_context *call_context, const struct system_call *call,
                     const struct operation *operation)
{
    if (operation->kind <= OPERATION_LOOK)
        return opens_handle(call_context, call, operation);
    if (operation->kind <= OPERATION_LINK)
        return names_handle(call_context, call, operation);
    return attributes_handle(call_context, call, operation);
}

static int handle(struct call_context *call_context, const struct system_call *call)
{
    struct operation operation;
    int result = 0;
    if (!operation_read(call, &operation, &result))
        return call_context->on_other_call
                   ? call_context->on_other_call(call_context->context, call)
                   : CALL_TO_KERNEL;

    /* An older Landlock lets a file be emptied by whoever may read it. */
    if (!call_context->sees_truncation && call->number == SYS_openat2)
        return ENOSYS;
    int access = operation.flags & O_ACCMODE;
    if (!call_context->sees_truncation && operation.kind == OPERATION_OPEN &&
        operation.flags & O_TRUNC && access != O_WRONLY && access != O_RDWR)
        return EACCES;
    if (result != 0)
        return result;
    result = CALL_AGAIN;
    for (int tries = 0; result == CALL_AGAIN && tries < MAX_TRIES; tries++)
        result = carry_out(call_context, call, &operation);
    return result;
}

void listener_handle(struct call_context *call_context, const struct system_call *call)
{
    call_finish(call, handle(call_context, call));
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

void listener_serve(struct call_context *call_context, int trap, pid_t init)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigprocmask(SIG_BLOCK, &heard, NULL);
    signal(SIGXFSZ, SIG_IGN);
    CLEANUP(fd_close) int signals = signalfd(-1, &heard, SFD_CLOEXEC);
    CLEANUP(fd_close) int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    ioctl(trap, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    call_context->sees_truncation = landlock_abi() >= LANDLOCK_ABI_TRUNCATE;

    const struct change_judge *change_judge = call_context->change_judge;
    struct helpers helpers = {0};
    enum { TRAP, CHILDREN, DEPUTY, CHANGE_JUDGE };
    struct pollfd sources[CHANGE_JUDGE + CHANGE_JUDGE_SOURCES] = {
        {trap, POLLIN, 0},
        {signals, POLLIN, 0},
        {call_context->deputy, 0, 0},
        {call_context->channel, POLLIN, 0},
        {-1, 0, 0}};
    if (change_judge)
        change_judge->begin(change_judge->context, call_context);
    while (signals >= 0 && proc >= 0) {
        int timeout_ms = change_judge
                             ? change_judge->wait_on(change_judge->context, sources + CHANGE_JUDGE)
                             : -1;
        if (poll(sources, COUNT(sources), timeout_ms) < 0 && errno != EINTR)
            break;
        /* A change of rights comes before any decision. */
        bool has_call = sources[TRAP].revents & POLLIN;
        if ((change_judge
                 ? !change_judge->attend(change_judge->context, sources + CHANGE_JUDGE, !has_call)
                 : sources[CHANGE_JUDGE].revents != 0) ||
            (sources[CHILDREN].revents && !reap(&helpers, signals, init)))
            break;
        if (sources[DEPUTY].revents) {
            call_context->on_hang_up(call_context->context);
            sources[DEPUTY].fd = -1;
        }

        struct system_call call = {trap, proc, .helpers = &helpers};
        if (has_call && call_receive(&call))
            listener_handle(call_context, &call);
        else if (sources[TRAP].revents & POLLHUP)
            sources[TRAP].fd = -1;
    }
    if (change_judge)
        change_judge->end(change_judge->context);
}
