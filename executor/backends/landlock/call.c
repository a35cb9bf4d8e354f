#include "executor/backends/landlock/call.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define FACTS_MAX_BYTES 65536
#define MAX_HELPERS 256

/* No page is smaller, so a read that stays within a multiple of this is whole or fails. */
#define PAGE_BYTES 4096U

bool call_read(const struct call *call, uint64_t address, void *out, size_t len)
{
    struct iovec here = {out, len};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process. */
    struct iovec there = {(void *)(uintptr_t)address, len};
    return process_vm_readv(call->thread, &here, 1, &there, 1, 0) == (ssize_t)len;
}

char *call_read_path(const struct call *call, uint64_t address)
{
    char text[PATH_MAX];
    for (size_t done = 0; done < sizeof(text);) {
        size_t len = PAGE_BYTES - (address + done) % PAGE_BYTES;
        len = len < sizeof(text) - done ? len : sizeof(text) - done;
        if (!call_read(call, address + done, text + done, len))
            return NULL;
        if (memchr(text + done, '\0', len))
            return xstrdup(text);
        done += len;
    }
    errno = ENAMETOOLONG;
    return NULL;
}

char *call_read_facts(const struct call *call, const char *name)
{
    CLEANUP(string_free) char *path = xasprintf("/proc/%d/%s", call->thread, name);
    CLEANUP(buf_done) struct buf text = {0};
    struct error ignored;
    return xstrdup(file_read(path, FACTS_MAX_BYTES, &text, &ignored) < 0 ? "" : buf_text(&text));
}

long call_find_fact(const char *facts, const char *label, int base)
{
    CLEANUP(string_free) char *line_start = xasprintf("\n%s:", label);
    const char *found = strstr(facts, line_start);
    return found ? strtol(found + strlen(line_start), NULL, base) : -1;
}

long call_read_fact(const struct call *call, const char *name, const char *label, int base)
{
    CLEANUP(string_free) char *facts = call_read_facts(call, name);
    return call_find_fact(facts, label, base);
}

static int add_fd(const struct call *call, int fd, unsigned flags, int number, bool close_on_exec)
{
    struct seccomp_notif_addfd gift = {call->id, flags, (unsigned)fd, (unsigned)number,
                                       close_on_exec ? O_CLOEXEC : 0};
    return ioctl(call->warden->trap, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
}

int call_give(const struct call *call, int fd, bool close_on_exec)
{
    /* In two steps, so that our copy is closed first: a file that is open cannot be executed. */
    int number = fd < 0 ? -1 : add_fd(call, fd, 0, 0, close_on_exec);
    fd_close(&fd);
    if (number < 0)
        return errno;
    struct seccomp_notif_resp response = {.id = call->id, .val = number};
    ioctl(call->warden->trap, SECCOMP_IOCTL_NOTIF_SEND, &response);
    return CALL_ANSWERED;
}

bool call_replace(const struct call *call, int number, int fd, bool close_on_exec)
{
    return add_fd(call, fd, SECCOMP_ADDFD_FLAG_SETFD, number, close_on_exec) >= 0;
}

int call_step_aside(const struct call *call)
{
    struct warden *warden = call->warden;
    pid_t pid = warden->helpers < MAX_HELPERS ? fork() : -1;
    if (pid < 0)
        return EAGAIN;
    warden->helpers++;
    warden->is_helper = pid == 0;
    return pid == 0 ? 0 : CALL_ANSWERED;
}

int call_result(long result)
{
    return result < 0 ? errno : 0;
}
