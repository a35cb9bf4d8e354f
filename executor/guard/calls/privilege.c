#include "executor/guard/calls/privilege.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum wanted { WANT_NONE, WANT_TRACING, WANT_ALL };

static bool set_capabilities(enum wanted wanted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (wanted != WANT_NONE && syscall(SYS_capget, &header, sets) < 0)
        return false;
    for (size_t i = 0; i < COUNT(sets); i++)
        sets[i].effective = wanted == WANT_ALL ? sets[i].permitted : 0;
    sets[0].effective |= sets[0].permitted & CAP_TO_MASK(CAP_SYS_PTRACE);
    return syscall(SYS_capset, &header, sets) == 0;
}

bool privilege_drop(bool may_return)
{
    return set_capabilities(may_return ? WANT_TRACING : WANT_NONE);
}

bool privilege_take(int mounts)
{
    CLEANUP(fd_close) int owner = ioctl(mounts, NS_GET_USERNS);
    /* A container's may belong to the user namespace that we are in, which cannot be entered. */
    return owner >= 0 && set_capabilities(WANT_ALL) &&
           (setns(owner, CLONE_NEWUSER) == 0 || errno == EINVAL);
}

bool privilege_enter(int mounts)
{
    return privilege_take(mounts) && setns(mounts, CLONE_NEWNS) == 0;
}
