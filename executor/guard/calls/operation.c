#include "executor/guard/calls/operation.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <utime.h>

#include "base/system/linux.h"

/*
 * A letter for each argument: `d` is the directory of the next path, `p` a path, `n` a path that
 * may be NULL, `f` the flags, and `v` any other value; `-` stands for an empty path, and is no
 * argument. These are addresses: `h` of openat2's structure, `a` of a socket's, and `t`, `u` and
 * `s` of times in ns, in µs and in seconds.
 */
static const struct form {
    int number;
    enum operation_kind kind;
    const char *arguments;
    int flags;
} forms[] = {
    {SYS_openat, OPERATION_OPEN, "dpfv", 0},
    {SYS_openat2, OPERATION_OPEN, "dph", 0},
    {SYS_mkdirat, OPERATION_MKDIR, "dpv", 0},
    {SYS_mknodat, OPERATION_MKNOD, "dpvv", 0},
    {SYS_symlinkat, OPERATION_SYMLINK, "pdp", 0},
    {SYS_bind, OPERATION_BIND, "va", 0},
    {SYS_unlinkat, OPERATION_UNLINK, "dpf", 0},
    {SYS_renameat2, OPERATION_RENAME, "dpdpf", 0},
    {SYS_linkat, OPERATION_LINK, "dpdpf", 0},
    {SYS_truncate, OPERATION_TRUNCATE, "pv", 0},
    {SYS_fchmod, OPERATION_CHMOD, "dv", 0},
    {SYS_fchmodat, OPERATION_CHMOD, "dpv", 0},
    {SYS_fchmodat2, OPERATION_CHMOD, "dpvf", 0},
    {SYS_fchown, OPERATION_CHOWN, "dvv", 0},
    {SYS_fchownat, OPERATION_CHOWN, "dpvvf", 0},
    {SYS_utimensat, OPERATION_TIMES, "dntf", 0},
    {SYS_setxattr, OPERATION_SET_XATTR, "ppvvv", 0},
    {SYS_lsetxattr, OPERATION_SET_XATTR, "ppvvv", AT_SYMLINK_NOFOLLOW},
    {SYS_fsetxattr, OPERATION_SET_XATTR, "d-pvvv", 0},
    {SYS_removexattr, OPERATION_REMOVE_XATTR, "pp", 0},
    {SYS_lremovexattr, OPERATION_REMOVE_XATTR, "pp", AT_SYMLINK_NOFOLLOW},
    {SYS_fremovexattr, OPERATION_REMOVE_XATTR, "d-p", 0},
    {SYS_execve, OPERATION_LOOK, "p", 0},
    {SYS_execveat, OPERATION_LOOK, "dp", 0},
    {SYS_faccessat, OPERATION_LOOK, "dp", 0},
    {SYS_faccessat2, OPERATION_LOOK, "dp", 0},
    {SYS_newfstatat, OPERATION_LOOK, "dp", 0},
    {SYS_statx, OPERATION_LOOK, "dp", 0},
#ifdef SYS_renameat
    {SYS_renameat, OPERATION_RENAME, "dpdp", 0},
#endif
#ifdef SYS_open
    {SYS_open, OPERATION_OPEN, "pfv", 0},
    {SYS_creat, OPERATION_OPEN, "pv", O_CREAT | O_WRONLY | O_TRUNC},
    {SYS_mkdir, OPERATION_MKDIR, "pv", 0},
    {SYS_mknod, OPERATION_MKNOD, "pvv", 0},
    {SYS_symlink, OPERATION_SYMLINK, "pp", 0},
    {SYS_unlink, OPERATION_UNLINK, "p", 0},
    {SYS_rmdir, OPERATION_UNLINK, "p", AT_REMOVEDIR},
    {SYS_rename, OPERATION_RENAME, "pp", 0},
    {SYS_link, OPERATION_LINK, "pp", 0},
    {SYS_chmod, OPERATION_CHMOD, "pv", 0},
    {SYS_chown, OPERATION_CHOWN, "pvv", 0},
    {SYS_lchown, OPERATION_CHOWN, "pvv", AT_SYMLINK_NOFOLLOW},
    {SYS_utime, OPERATION_TIMES, "ps", 0},
    {SYS_utimes, OPERATION_TIMES, "pu", 0},
    {SYS_futimesat, OPERATION_TIMES, "dnu", 0},
    {SYS_access, OPERATION_LOOK, "p", 0},
    {SYS_stat, OPERATION_LOOK, "p", 0},
#endif
};

bool operation_trap_at(size_t index, struct operation_trap *out)
{
    if (index >= COUNT(forms))
        return false;
    const struct form *form = &forms[index];
    const char *flags = form->kind == OPERATION_OPEN ? strchr(form->arguments, 'f') : NULL;
    *out = (struct operation_trap){form->number, form->kind,
                                   flags ? (int)(flags - form->arguments) : -1};
    return true;
}

static int read_times(const struct system_call *call, char unit, uint64_t address,
                      struct operation *out)
{
    struct timeval values[2];
    struct utimbuf seconds;
    out->values[0] = address;
    if (address == 0)
        return 0;
    if (unit == 't')
        return call_read(call, address, out->times, sizeof(out->times)) ? 0 : EFAULT;
    if (unit == 'u' ? !call_read(call, address, values, sizeof(values))
                    : !call_read(call, address, &seconds, sizeof(seconds)))
        return EFAULT;
    for (size_t i = 0; i < COUNT(values); i++) {
        if (unit == 'u' && (values[i].tv_usec < 0 || values[i].tv_usec >= 1000000))
            return EINVAL;
        out->times[i] = unit == 'u' ? (struct timespec){values[i].tv_sec, values[i].tv_usec * 1000}
                                    : (struct timespec){i ? seconds.modtime : seconds.actime, 0};
    }
    return 0;
}

static int read_how(const struct system_call *call, uint64_t address, uint64_t size,
                    struct operation *out)
{
    struct open_how how;
    if (size != sizeof(how) || !call_read(call, address, &how, sizeof(how)) || how.flags >> 32)
        return CALL_TO_KERNEL;
    out->flags = (int)how.flags;
    out->values[0] = how.mode;
    out->resolve = how.resolve;
    return 0;
}

/* Only a Unix socket with a path makes a file. */
static int read_address(const struct system_call *call, uint64_t address, uint64_t size, char *path)
{
    struct sockaddr_un local = {0};
    size_t len = (socklen_t)size;
    if (len > sizeof(local) || !call_read(call, address, &local, len) ||
        local.sun_family != AF_UNIX || !local.sun_path[0])
        return CALL_TO_KERNEL;
    memcpy(path, local.sun_path, sizeof(local.sun_path));
    path[sizeof(local.sun_path)] = '\0';
    return 0;
}

static int read_arguments(const struct system_call *call, const char *letters,
                          struct operation *out)
{
    const uint64_t *argument = call->arguments;
    size_t paths = 0;
    size_t values = 0;
    bool has_empty_path = false;
    int result = 0;
    for (; *letters && result == 0; argument += *letters++ != '-') {
        if (*letters == 'd') {
            out->directories[paths] = (int)*argument;
        } else if (*letters == 'v') {
            out->values[values++] = *argument;
        } else if (*letters == 'h') {
            result = read_how(call, argument[0], argument[1], out);
        } else if (*letters == 'a') {
            result = read_address(call, argument[0], argument[1], out->paths[0]);
        } else if (strchr("tus", *letters)) {
            result = read_times(call, *letters, *argument, out);
        } else if (*letters == '-' || (*letters == 'n' && *argument == 0)) {
            paths++;
        } else if (*letters != 'f') {
            result = call_read_text(call, *argument, out->paths[paths]);
            has_empty_path |= !out->paths[paths++][0];
        }
    }
    bool takes_at_flags = out->kind == OPERATION_LINK || out->kind >= OPERATION_CHMOD;
    if (result == 0 && has_empty_path && !(takes_at_flags && out->flags & AT_EMPTY_PATH))
        return out->kind < OPERATION_TRUNCATE ? CALL_TO_KERNEL : ENOENT;
    return result;
}

bool operation_read(const struct system_call *call, struct operation *out, int *result)
{
    const struct form *form = forms;
    while (form < forms + COUNT(forms) && form->number != call->number)
        form++;
    if (form == forms + COUNT(forms))
        return false;

    memset(out, 0, offsetof(struct operation, paths));
    out->kind = form->kind;
    out->directories[0] = out->directories[1] = AT_FDCWD;
    const char *flags = strchr(form->arguments, 'f');
    out->flags = flags ? (int)call->arguments[flags - form->arguments] : form->flags;
    out->paths[0][0] = out->paths[1][0] = '\0';
    *result = read_arguments(call, form->arguments, out);
    /* A program that has closed its memory to debuggers keeps what Landlock gives it. */
    if (*result > 0 && form->kind < OPERATION_TRUNCATE)
        *result = CALL_TO_KERNEL;
    if (*result == 0 && !call_still_waits(call))
        *result = CALL_ANSWERED;
    return true;
}
