#include "executor/backends/jail_program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/linux.h"
#include "jail/shared/message.h"

/* These hold the linker's build id, which is a hash of the whole program. */
#define HEAD_BYTES 4096

__asm__(".pushsection .rodata\n"
        ".balign 4096\n"
        "jail_program_first:\n"
        ".incbin \"" JAIL_PROGRAM_PATH "\"\n"
        "jail_program_end:\n"
        ".popsection\n");

extern const char jail_program_first[] __attribute__((visibility("hidden")));
extern const char jail_program_end[] __attribute__((visibility("hidden")));

struct span jail_program_bytes(void)
{
    return (struct span){jail_program_first,
                         (uintptr_t)jail_program_end - (uintptr_t)jail_program_first};
}

/* No safer than `writ` itself, and no less: whoever can change the one can change the other. */
static bool is_as_closed_as(const struct stat *jail, const struct stat *writ)
{
    return S_ISREG(jail->st_mode) && jail->st_uid == writ->st_uid && jail->st_gid == writ->st_gid &&
           !(jail->st_mode & ~writ->st_mode & (S_IWGRP | S_IWOTH));
}

/* The copy beside `writ`, if it is of this very build; else -1. */
static int open_installed(void)
{
    char self[PATH_MAX] = {0};
    struct stat writ;
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 || stat("/proc/self/exe", &writ) < 0)
        return -1;
    CLEANUP(string_free) char *directory = path_parent(self);
    CLEANUP(string_free) char *path = path_join(directory, JAIL_PROGRAM_NAME);
    CLEANUP(fd_close) int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    struct span ours = jail_program_bytes();
    struct stat jail;
    char head[HEAD_BYTES];
    if (file < 0 || fstat(file, &jail) < 0 || !is_as_closed_as(&jail, &writ) ||
        (size_t)jail.st_size != ours.len || pread(file, head, sizeof(head), 0) != sizeof(head) ||
        memcmp(head, ours.data, sizeof(head)) != 0 || access(path, X_OK) < 0)
        return -1;
    return TAKE_FD(file);
}

static int open_in_memory(struct error *err)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    CLEANUP(fd_close) int file = memfd_create(JAIL_PROGRAM_NAME, flags | MFD_EXEC);
    if (file < 0 && errno == EINVAL)
        file = memfd_create(JAIL_PROGRAM_NAME, flags);
    if (file < 0 && errno == EACCES)
        return error_set(
            err, ERR_UNSUPPORTED,
            "this host forbids programs in memory files, and the jail is not installed\n"
            "  put this version's " JAIL_PROGRAM_NAME " beside writ, as `make install` does");
    if (file < 0 || fd_write_all(file, jail_program_bytes(), err) < 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return error_errno(err, "cannot load the jail");
    return TAKE_FD(file);
}

int jail_program_open(struct error *err)
{
    int installed = open_installed();
    return installed >= 0 ? installed : open_in_memory(err);
}

void jail_program_become(int program, const char *mode, int channel, int warden)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fds[] = {null, null, null, [JAIL_CHANNEL_FD] = channel, [JAIL_WARDEN_FD] = warden, -1};
    int last = warden < 0 ? JAIL_WARDEN_FD : JAIL_WARDEN_FD + 1;
    fds[last] = program;
    if (!fds_arrange(fds, last + 1))
        _exit(1);
    /* The jail closes its own file, with whatever else it does not know. */
    fexecve(last, (char *[]){JAIL_PROGRAM_NAME, (char *)mode, NULL}, (char *[]){NULL});
    struct error err;
    error_format_errno(&err, "cannot start the jail");
    jail_send_failure(JAIL_CHANNEL_FD, JAIL_STAGE_OTHER, &err);
    _exit(1);
}
