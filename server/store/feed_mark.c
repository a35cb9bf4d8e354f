#include "server/store/feed_mark.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

/* Always the same length, so that writing it takes no new room. */
#define MARK_BYTES 20

static char *path_for(const char *path)
{
    return xasprintf("%s" FEED_MARK_SUFFIX, path);
}

int64_t feed_mark_read(const char *path)
{
    struct error ignored;
    CLEANUP(string_free) char *own = path_for(path);
    CLEANUP(buf_done) struct buf text = {0};
    int64_t position = 0;
    return file_read(own, MARK_BYTES, &text, &ignored) == 0 &&
                   text_to_number(span_trim(buf_span(&text)), INT64_MAX, &position)
               ? position
               : 0;
}

int feed_mark_remove(const char *path, struct error *err)
{
    CLEANUP(string_free) char *own = path_for(path);
    if (unlink(own) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot remove %s", own);
    return file_sync_parent(own, err);
}

int feed_mark_open(const char *path)
{
    CLEANUP(string_free) char *own = path_for(path);
    return open(own, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

void feed_mark_write(int fd, int64_t position)
{
    char text[MARK_BYTES + 2];
    snprintf(text, sizeof(text), "%*" PRId64 "\n", MARK_BYTES - 1, position);
    __attribute__((unused)) ssize_t written = pwrite(fd, text, MARK_BYTES, 0);
}
