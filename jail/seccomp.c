#include "jail/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system/landlock_abi.h"
#include "seccomp_filter.inc"

static int install(const struct sock_filter *instructions, unsigned short count, struct error *err)
{
    struct sock_fprog program = {count, (struct sock_filter *)instructions};
    /* Without the flag, older kernels slow every filtered process to guard it from itself. */
    long result =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
    if (result < 0 && errno == EINVAL) /* gVisor does not know it */
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
    if (result < 0)
        return error_errno(err, "cannot install the seccomp filter");
    return 0;
}

int seccomp_begin(struct error *err)
{
    return install(main_filter, COUNT(main_filter), err);
}

int seccomp_complete(struct error *err)
{
    return install(mount_filter, COUNT(mount_filter), err);
}

int seccomp_limit_sockets(enum unix_sockets allowed, struct error *err)
{
    if (allowed == UNIX_SOCKETS_ALL || landlock_abi() >= LANDLOCK_ABI_SOCKETS)
        return 0;
    return allowed == UNIX_SOCKETS_PAIRS
               ? install(pairs_filter, COUNT(pairs_filter), err)
               : install(connecting_filter, COUNT(connecting_filter), err);
}
