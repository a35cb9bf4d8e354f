#include "executor/workspace/inherit/reporter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define LOCK_PAUSE_MS 2
#define ERASE_LINE "\r\033[K"

void reporter_notice(const struct reporter *reporter, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *message = xvasprintf(format, arguments);
    va_end(arguments);
    if (reporter->notice)
        reporter->notice(reporter->context, message);
}

int reporter_count(struct reporter *reporter, const char *name, size_t files, struct error *err)
{
    if (reporter->still_waits && !reporter->still_waits(reporter->context))
        return error_set(err, ERR_CONFLICT, "interrupted while %s was being copied", name);
    if (reporter->terminal < 0)
        return 0;

    CLEANUP(buf_done) struct buf escaped = {0};
    text_escape(&escaped, span_of(name));
    dprintf(reporter->terminal, ERASE_LINE "writ: copying %s: %zu files", buf_text(&escaped),
            files);
    reporter->has_line = true;
    return 0;
}

int reporter_lock(const struct reporter *reporter, const char *path, int *lock, struct error *err)
{
    CLEANUP(fd_close) int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    while (file < 0 || flock(file, LOCK_EX | (reporter->still_waits ? LOCK_NB : 0)) < 0) {
        if (errno != EWOULDBLOCK || !reporter->still_waits)
            return error_errno(err, "cannot lock %s", path);
        if (!reporter->still_waits(reporter->context))
            return error_set(err, ERR_CONFLICT, "interrupted while another run was copying");
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
    *lock = TAKE_FD(file);
    return 0;
}

void reporter_clear(struct reporter *reporter)
{
    if (reporter->has_line)
        dprintf(reporter->terminal, ERASE_LINE);
    reporter->has_line = false;
}
