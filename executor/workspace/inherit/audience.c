#include "executor/workspace/inherit/audience.h"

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

void audience_notice(const struct audience *audience, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *message = xvasprintf(format, arguments);
    va_end(arguments);
    if (audience->notice)
        audience->notice(audience->context, message);
}

int audience_count(struct audience *audience, const char *name, size_t files, struct error *err)
{
    if (audience->still_waits && !audience->still_waits(audience->context))
        return error_set(err, ERR_CONFLICT, "interrupted while %s was being copied", name);
    if (audience->terminal < 0)
        return 0;

    CLEANUP(buf_done) struct buf escaped = {0};
    text_escape(&escaped, span_of(name));
    dprintf(audience->terminal, ERASE_LINE "writ: copying %s: %zu files", buf_text(&escaped),
            files);
    audience->has_line = true;
    return 0;
}

int audience_lock(const struct audience *audience, const char *path, int *lock, struct error *err)
{
    CLEANUP(fd_close) int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    while (file < 0 || flock(file, LOCK_EX | (audience->still_waits ? LOCK_NB : 0)) < 0) {
        if (errno != EWOULDBLOCK || !audience->still_waits)
            return error_errno(err, "cannot lock %s", path);
        if (!audience->still_waits(audience->context))
            return error_set(err, ERR_CONFLICT, "interrupted while another run was copying");
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
    *lock = TAKE_FD(file);
    return 0;
}

void audience_clear(struct audience *audience)
{
    if (audience->has_line)
        dprintf(audience->terminal, ERASE_LINE);
    audience->has_line = false;
}
