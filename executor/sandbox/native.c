/* The `native` backend: namespaces, then Landlock and seccomp. No root and no helper program. */
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor/sandbox/backend.h"
#include "executor/sandbox/landlock.h"
#include "executor/sandbox/mounts.h"
#include "executor/sandbox/namespaces.h"
#include "executor/sandbox/seccomp.h"

static int prepare(const struct manifest *manifest, int *rules, int *network, struct error *err)
{
    if (landlock_open(rules, err) < 0 || namespaces_open_network(network, err) < 0)
        return -1;
    /* Init is a copy of the executor, with its token and variables: keep /proc/1 closed. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_errno(err, "cannot protect the sandbox's first process");
    if (mounts_build(manifest, *rules, err) < 0)
        return -1;
    return landlock_allow_streams(*rules, err);
}

static int confine(int rules, struct error *err)
{
    /* With no_new_privs, not even uid 0 gets a capability back from exec. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
        return error_errno(err, "cannot drop privileges");
    return landlock_enforce(rules, err) < 0 ? -1 : seccomp_enforce(err);
}

static void signal_all(int signal_number)
{
    /* Anywhere but in a pid namespace of our own, this would reach all of the user's processes. */
    if (getpid() == 1)
        kill(-1, signal_number);
}

const struct backend backend_native = {"native", true,    namespaces_fork,
                                       prepare,  confine, signal_all};
