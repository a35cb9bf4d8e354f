#include "executor/backends/landlock/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "executor/backends/landlock/spot.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

/* Of dangling links, and of races with another creator. */
#define MAX_CREATION_TRIES 8

/* A call's arguments, whichever of its forms was used. */
struct operands {
    const struct call *call;
    int directories[2];
    char *paths[2];
    size_t path_count;
    int flags;
    uint64_t values[2];
};

static void operands_done(struct operands *given)
{
    for (size_t i = 0; i < COUNT(given->paths); i++)
        string_free(&given->paths[i]);
}

static bool find(const struct operands *given, size_t index, enum spot_kind kind, struct spot *out)
{
    return spot_find(given->call, given->directories[index], given->paths[index], kind, false, out);
}

static void adopt_umask(const struct call *call)
{
    long mask = call_read_fact(call, "status", "Umask", 8);
    umask(mask < 0 ? 077 : (mode_t)mask);
}

static const char *cover_of(const struct view *view, const char *real)
{
    const struct mount *cover = manifest_find(&view->covers, view->covers.mount_count, real);
    return cover && strcmp(cover->path, real) == 0 ? cover->source : NULL;
}

/* Wherever a /proc is mounted, it would show the warden what it keeps from the command. */
static bool is_in_proc(const struct spot *spot)
{
    struct statfs status;
    return fstatfs(spot->fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC;
}

static int reopen(const struct operands *given, const struct spot *spot)
{
    const struct call *call = given->call;
    int flags = given->flags;
    struct stat status;
    if (fstat(spot->fd, &status) < 0 || is_in_proc(spot) ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISFIFO(status.st_mode)))
        return CALL_TO_KERNEL;
    int aside = S_ISFIFO(status.st_mode) ? call_step_aside(call) : 0;
    if (aside != 0)
        return aside;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        adopt_umask(call);
    int fd = open(spot->self, (flags & ~O_NOFOLLOW) | O_CLOEXEC, (mode_t)given->values[0]);
    return call_give(call, fd, flags & O_CLOEXEC);
}

static int open_existing(const struct operands *given, const struct spot *spot, enum access access)
{
    const struct call *call = given->call;
    const char *source = access == ACCESS_READ ? cover_of(call->warden->view, spot->real) : NULL;
    if (!source)
        return spot_needs_warden(call, spot, access) ? reopen(given, spot) : CALL_TO_KERNEL;
    /* A seed's lies where the command can put a link, and where ours leads back to the original. */
    CLEANUP(spot_done) struct spot cover = SPOT_INIT;
    if (!spot_hold(source, &cover))
        return errno;
    bool is_original = strcmp(cover.real, spot->real) == 0;
    return is_original || spot_allows(call, &cover, access) ? reopen(given, &cover) : EACCES;
}

/* Gives EEXIST to be called again, and has then replaced *path if it was a dangling link. */
static int open_new(const struct operands *given, char **path)
{
    const struct call *call = given->call;
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (!spot_find(call, given->directories[0], *path, SPOT_ENTRY, false, &spot))
        return CALL_TO_KERNEL;
    char text[PATH_MAX] = {0};
    if (!(given->flags & (O_EXCL | O_NOFOLLOW)) &&
        readlinkat(spot.fd, spot.name, text, sizeof(text) - 1) > 0) {
        CLEANUP(string_free) char *directory = path_parent(spot.real);
        string_free(path);
        *path = text[0] == '/' ? xstrdup(text) : path_join(directory, text);
        return EEXIST;
    }
    if (!spot_needs_warden(call, &spot, ACCESS_WRITE))
        return CALL_TO_KERNEL;
    adopt_umask(call);
    int fd =
        openat(spot.fd, spot.name, given->flags | O_EXCL | O_CLOEXEC, (mode_t)given->values[0]);
    return call_give(call, fd, given->flags & O_CLOEXEC);
}

/* Most opens are of libraries and headers, and need no look. */
static bool is_plainly_the_kernels(const struct view *view, const char *path)
{
    for (const char *const *top = manifest_system_directories; *top && path[0] == '/'; top++)
        if (path_below(*top, path))
            return !view_needs_warden(view, path, ACCESS_READ) &&
                   view_access(&view->host, path) < ACCESS_WRITE;
    return false;
}

static int on_open(const struct operands *given)
{
    const struct call *call = given->call;
    int flags = given->flags;
    bool reads = (flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC);
    if ((flags & O_PATH) || is_plainly_the_kernels(call->warden->view, given->paths[0]))
        return CALL_TO_KERNEL;
    CLEANUP(string_free) char *path = xstrdup(given->paths[0]);
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return open_new(given, &path);

    int result = EEXIST;
    for (int tries = 0; result == EEXIST && tries < MAX_CREATION_TRIES; tries++) {
        CLEANUP(spot_done) struct spot spot = SPOT_INIT;
        if (spot_find(call, given->directories[0], path, flags & O_NOFOLLOW ? SPOT_LINK : SPOT_FILE,
                      reads, &spot))
            return open_existing(given, &spot, reads ? ACCESS_READ : ACCESS_WRITE);
        if (errno != ENOENT || !(flags & O_CREAT))
            return spot.moved ? errno : CALL_TO_KERNEL;
        result = open_new(given, &path);
    }
    return result == EEXIST ? ELOOP : result;
}

static bool find_own_entry(const struct operands *given, size_t index, struct spot *out)
{
    return find(given, index, SPOT_ENTRY, out) && spot_needs_warden(given->call, out, ACCESS_WRITE);
}

static int on_mkdir(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (!find_own_entry(given, 0, &spot))
        return CALL_TO_KERNEL;
    adopt_umask(given->call);
    return call_result(mkdirat(spot.fd, spot.name, (mode_t)given->values[0]));
}

static int on_mknod(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (!find_own_entry(given, 0, &spot))
        return CALL_TO_KERNEL;
    adopt_umask(given->call);
    return call_result(mknodat(spot.fd, spot.name, (mode_t)given->values[0], given->values[1]));
}

static int on_symlink(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (!find_own_entry(given, 1, &spot))
        return CALL_TO_KERNEL;
    return call_result(symlinkat(given->paths[0], spot.fd, spot.name));
}

static int on_unlink(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (!find_own_entry(given, 0, &spot))
        return CALL_TO_KERNEL;
    if (view_is_pinned(given->call->warden->view, spot.real))
        return EBUSY;
    return call_result(unlinkat(spot.fd, spot.name, given->flags));
}

static int on_truncate(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    if (!find(given, 0, SPOT_FILE, &spot) || !spot_needs_warden(given->call, &spot, ACCESS_WRITE))
        return CALL_TO_KERNEL;
    return call_result(truncate(spot.self, (off_t)given->values[0]));
}

static bool pair_needs_warden(const struct call *call, const struct spot *from,
                              const struct spot *to)
{
    return spot_allows(call, from, ACCESS_WRITE) && spot_allows(call, to, ACCESS_WRITE) &&
           (spot_needs_warden(call, from, ACCESS_WRITE) ||
            spot_needs_warden(call, to, ACCESS_WRITE));
}

static int on_rename(const struct operands *given)
{
    CLEANUP(spot_done) struct spot from = SPOT_INIT;
    CLEANUP(spot_done) struct spot to = SPOT_INIT;
    if (!find(given, 0, SPOT_ENTRY, &from) || !find(given, 1, SPOT_ENTRY, &to) ||
        !pair_needs_warden(given->call, &from, &to))
        return CALL_TO_KERNEL;
    const struct view *view = given->call->warden->view;
    if (view_is_pinned(view, from.real) || view_is_pinned(view, to.real))
        return EBUSY;
    return call_result(renameat2(from.fd, from.name, to.fd, to.name, (unsigned)given->flags));
}

static int on_link(const struct operands *given)
{
    CLEANUP(spot_done) struct spot from = SPOT_INIT;
    CLEANUP(spot_done) struct spot to = SPOT_INIT;
    if (!find(given, 0, given->flags & AT_SYMLINK_FOLLOW ? SPOT_FILE : SPOT_LINK, &from) ||
        !find(given, 1, SPOT_ENTRY, &to))
        return CALL_TO_KERNEL;
    if (pair_needs_warden(given->call, &from, &to))
        return call_result(linkat(AT_FDCWD, from.self, to.fd, to.name, AT_SYMLINK_FOLLOW));
    /* As between mounts, which tells a program to copy instead. */
    return spot_needs_warden(given->call, &to, ACCESS_WRITE) ? EXDEV : CALL_TO_KERNEL;
}

/* For a change that Landlock would not judge, and which therefore never goes to the kernel. */
static int find_changeable(const struct operands *given, struct spot *out)
{
    if (!find(given, 0, given->flags & AT_SYMLINK_NOFOLLOW ? SPOT_LINK : SPOT_FILE, out))
        return errno;
    struct stat status;
    bool is_nameless = fstat(out->fd, &status) == 0 &&
                       (status.st_nlink == 0 || (out->real[0] != '/' && !S_ISREG(status.st_mode)));
    return is_nameless || spot_allows(given->call, out, ACCESS_WRITE) ? 0 : EPERM;
}

static int on_chmod(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    int refusal = find_changeable(given, &spot);
    return refusal ? refusal : call_result(chmod(spot.self, (mode_t)given->values[0]));
}

static int on_chown(const struct operands *given)
{
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    int refusal = find_changeable(given, &spot);
    return refusal ? refusal
                   : call_result(fchownat(spot.fd, "", (uid_t)given->values[0],
                                          (gid_t)given->values[1], AT_EMPTY_PATH));
}

static int on_times(const struct operands *given)
{
    struct timespec times[2];
    bool has_times = given->values[0] != 0;
    if (has_times && !call_read(given->call, given->values[0], times, sizeof(times)))
        return EFAULT;
    CLEANUP(spot_done) struct spot spot = SPOT_INIT;
    int refusal = find_changeable(given, &spot);
    return refusal ? refusal
                   : call_result(utimensat(spot.fd, "", has_times ? times : NULL, AT_EMPTY_PATH));
}

/*
 * A letter for each argument: `d` is the directory of the next path, `p` a path, `n` a path that
 * may be NULL, `f` the flags, and `v` any other value.
 */
static const struct form {
    long number;
    int (*handle)(const struct operands *given);
    const char *arguments;
    int flags;
} forms[] = {
    {SYS_openat, on_open, "dpfv", 0},
    {SYS_mkdirat, on_mkdir, "dpv", 0},
    {SYS_mknodat, on_mknod, "dpvv", 0},
    {SYS_symlinkat, on_symlink, "pdp", 0},
    {SYS_unlinkat, on_unlink, "dpf", 0},
    {SYS_truncate, on_truncate, "pv", 0},
    {SYS_renameat2, on_rename, "dpdpf", 0},
    {SYS_linkat, on_link, "dpdpf", 0},
    {SYS_fchmod, on_chmod, "dv", 0},
    {SYS_fchmodat, on_chmod, "dpv", 0},
    {SYS_fchmodat2, on_chmod, "dpvf", 0},
    {SYS_fchown, on_chown, "dvv", 0},
    {SYS_fchownat, on_chown, "dpvvf", 0},
    {SYS_utimensat, on_times, "dnvf", 0},
#ifdef SYS_renameat
    {SYS_renameat, on_rename, "dpdp", 0},
#endif
#ifdef SYS_open
    {SYS_open, on_open, "pfv", 0},
    {SYS_creat, on_open, "pv", O_CREAT | O_WRONLY | O_TRUNC},
    {SYS_mkdir, on_mkdir, "pv", 0},
    {SYS_mknod, on_mknod, "pvv", 0},
    {SYS_symlink, on_symlink, "pp", 0},
    {SYS_unlink, on_unlink, "p", 0},
    {SYS_rmdir, on_unlink, "p", AT_REMOVEDIR},
    {SYS_rename, on_rename, "pp", 0},
    {SYS_link, on_link, "pp", 0},
    {SYS_chmod, on_chmod, "pv", 0},
    {SYS_chown, on_chown, "pvv", 0},
    {SYS_lchown, on_chown, "pvv", AT_SYMLINK_NOFOLLOW},
#endif
};

int files_call_number(size_t index)
{
    return index < COUNT(forms) ? (int)forms[index].number : -1;
}

static int read_operands(const struct form *form, struct operands *given)
{
    size_t value_count = 0;
    bool has_empty_path = false;
    for (size_t i = 0; form->arguments[i]; i++) {
        uint64_t argument = given->call->arguments[i];
        char letter = form->arguments[i];
        if (letter == 'd') {
            given->directories[given->path_count] = (int)argument;
        } else if (letter == 'f') {
            given->flags = (int)argument;
        } else if (letter == 'v') {
            given->values[value_count++] = argument;
        } else if (letter == 'p' || argument != 0) {
            char *path = given->paths[given->path_count++] = call_read_path(given->call, argument);
            if (!path)
                return errno;
            has_empty_path |= !path[0];
        }
    }
    if (!given->paths[0])
        given->paths[0] = xstrdup("");
    bool may_be_empty = form->handle != on_open && (given->flags & AT_EMPTY_PATH);
    return has_empty_path && !may_be_empty ? ENOENT : 0;
}

int files_handle(const struct call *call)
{
    for (const struct form *form = forms; form < forms + COUNT(forms); form++) {
        if (form->number != call->number)
            continue;
        CLEANUP(operands_done)
        struct operands given = {call, {AT_FDCWD, AT_FDCWD}, .flags = form->flags};
        int failure = read_operands(form, &given);
        if (failure == 0)
            return form->handle(&given);
        /* A program that has closed its memory to debuggers keeps what Landlock gives it. */
        bool is_judged =
            form->handle != on_chmod && form->handle != on_chown && form->handle != on_times;
        return is_judged ? CALL_TO_KERNEL : failure;
    }
    return ENOSYS;
}
