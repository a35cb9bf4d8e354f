#include "cli/run/report_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* The caller's descriptor that `path` names, or -1. A socket cannot be opened again by name. */
static int inherited_descriptor(const char *path)
{
    const char *number = path_below("/dev/fd", path);
    int64_t fd = -1;
    if (!number)
        number = path_below("/proc/self/fd", path);
    if (number && text_to_number(span_of(number), INT_MAX, &fd))
        return (int)fd;
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

static int open_by_name(const char *normal, struct report_file *file)
{
    /* Without blocking, since an earlier run may have left a pipe of this name. */
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    bool is_device = path_below("/dev", normal) && !path_below("/dev/shm", normal);
    struct stat status;
    file->fd = open(file->path, is_device ? flags : flags | O_NOFOLLOW, 0666);
    if (file->fd < 0 || fstat(file->fd, &status) < 0)
        return -1;
    file->overwrite = S_ISREG(status.st_mode);
    return file->fd;
}

int report_file_open(const char *path, struct report_file *out, struct error *err)
{
    *out = (struct report_file){.path = path, .fd = -1};
    if (!path)
        return 0;
    CLEANUP(string_free) char *normal = path_normalize(strcmp(path, "-") ? path : "/dev/stdout");
    int inherited = inherited_descriptor(normal);
    out->fd = inherited >= 0 ? fcntl(inherited, F_DUPFD_CLOEXEC, 0) : open_by_name(normal, out);
    if (out->fd >= 0)
        return 0;
    if (errno == ELOOP)
        return error_set(err, ERR_USAGE, "--report %s is a symbolic link; name the file itself",
                         path);
    return error_errno(err, "cannot write the report %s", path);
}

int report_file_write(const struct report_file *file, const json_t *report, struct error *err)
{
    if (file->fd < 0)
        return 0;
    CLEANUP(buf_done) struct buf text = {0};
    json_write_pretty(&text, report);

    struct stat status = {0};
    if (fstat(file->fd, &status) < 0 ||
        (file->overwrite && status.st_size > 0 && ftruncate(file->fd, 0) < 0) ||
        fd_write_all(file->fd, buf_span(&text), err) < 0)
        return error_errno(err, "cannot write the report %s", file->path);
    /* One that the command has removed lives on among the files that are kept for undo. */
    struct stat named;
    if (file->overwrite && (stat(file->path, &named) < 0 || named.st_ino != status.st_ino ||
                            named.st_dev != status.st_dev))
        return error_set(err, ERR_SYSTEM,
                         "the report %s was removed or replaced during the run; "
                         "keep it outside the worktree",
                         file->path);
    return 0;
}

void report_file_close(struct report_file *file)
{
    fd_close(&file->fd);
}
