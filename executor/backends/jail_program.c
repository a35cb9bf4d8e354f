#include "executor/backends/jail_program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "jail/shared/message.h"

/* From Linux 6.3, which can be set to want it. Older kernels refuse it. */
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

__asm__(".pushsection .rodata\n"
        ".balign 4096\n"
        "jail_program_first:\n"
        ".incbin \"" JAIL_PROGRAM_FILE "\"\n"
        "jail_program_end:\n"
        ".popsection\n");

extern const char jail_program_first[] __attribute__((visibility("hidden")));
extern const char jail_program_end[] __attribute__((visibility("hidden")));

struct span jail_program_bytes(void)
{
    return (struct span){jail_program_first,
                         (uintptr_t)jail_program_end - (uintptr_t)jail_program_first};
}

int jail_program_open(struct error *err)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    CLEANUP(fd_close) int file = memfd_create(JAIL_PROGRAM_NAME, flags | MFD_EXEC);
    if (file < 0 && errno == EINVAL)
        file = memfd_create(JAIL_PROGRAM_NAME, flags);
    if (file < 0 && errno == EACCES)
        return error_set(err, ERR_UNSUPPORTED,
                         "this host forbids programs in memory files, and the jail is one\n"
                         "  run: sudo sysctl -w vm.memfd_noexec=1");
    if (file < 0 || fd_write_all(file, jail_program_bytes(), err) < 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return error_errno(err, "cannot load the jail");
    return TAKE_FD(file);
}

/* Returns only on failure. */
static int execute(const char *mode, struct error *err)
{
    CLEANUP(fd_close) int program = jail_program_open(err);
    if (program < 0)
        return -1;
    fexecve(program, (char *[]){JAIL_PROGRAM_NAME, (char *)mode, NULL}, (char *[]){NULL});
    return error_errno(err, "cannot start the jail");
}

void jail_program_become(const char *mode, int channel, int warden)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fds[] = {null, null, null, [JAIL_CHANNEL_FD] = channel, [JAIL_WARDEN_FD] = warden};
    if (!fds_arrange(fds, warden < 0 ? JAIL_WARDEN_FD : JAIL_WARDEN_FD + 1))
        _exit(1);
    struct error err;
    execute(mode, &err);
    jail_send_failure(JAIL_CHANNEL_FD, JAIL_STAGE_OTHER, &err);
    _exit(1);
}
