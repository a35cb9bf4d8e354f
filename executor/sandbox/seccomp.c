#include "executor/sandbox/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct sock_filter instructions[] = {
#include "seccomp_filter.inc"
};

int seccomp_enforce(struct error *err)
{
    struct sock_fprog program = {COUNT(instructions), (struct sock_filter *)instructions};
    /* Without the flag, older kernels slow every filtered process to guard it from itself. */
    long result =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
    if (result < 0 && errno == EINVAL) /* gVisor does not know it */
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
    if (result < 0)
        return error_errno(err, "cannot install the seccomp filter");
    return 0;
}
