#include "executor/backends/contained.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor/backends/landlock.h"
#include "executor/backends/seccomp.h"

int contained_begin(int *network, struct error *err)
{
    *network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (*network < 0)
        return error_errno(err, "cannot open the sandbox's network");
    /* Init holds the channel, and may be a copy of the executor, with its token and variables. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_errno(err, "cannot protect the sandbox's first process");
    return 0;
}

int contained_drop_capabilities(struct error *err)
{
    /* With no_new_privs, not even uid 0 gets a capability back from exec. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
        return error_errno(err, "cannot drop privileges");
    return 0;
}

int contained_confine_rest(int rules, struct error *err)
{
    if (contained_drop_capabilities(err) < 0)
        return -1;
    return rules >= 0 && landlock_enforce(rules, err) < 0 ? -1 : seccomp_complete(err);
}

int contained_confine(int rules, struct error *err)
{
    return contained_confine_rest(rules, err) < 0 ? -1 : seccomp_begin(err);
}

void contained_signal_all(int signal_number)
{
    /* Anywhere but in a pid namespace of our own, this would reach all of the user's processes. */
    if (getpid() == 1)
        kill(-1, signal_number);
}
