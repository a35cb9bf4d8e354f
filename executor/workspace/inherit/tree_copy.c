#include "executor/workspace/inherit/tree_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define SOURCE_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct job {
    const struct tree_copy *copy;
    struct buf path; /* of the present entry */
    struct timespec began;
    size_t files;
    unsigned depth;
    struct error *err;
};

static int fail(const struct job *job)
{
    return error_errno(job->err, "cannot copy %s", job->path.data);
}

/* A time in the future would pass a build's product off as newer than every edit. */
static int set_times(const struct job *job, int fd, const struct stat *status)
{
    bool is_ahead = status->st_mtime > job->began.tv_sec;
    return futimens(fd,
                    (struct timespec[]){status->st_atim, is_ahead ? job->began : status->st_mtim});
}

static bool link_earlier(const struct job *job, const struct stat *status, int to, const char *name)
{
    const struct tree_copy *copy = job->copy;
    if (!copy->earlier || status->st_ctime >= copy->earlier_began_s)
        return false;
    struct stat same;
    CLEANUP(string_free) char *path = xconcat(copy->earlier, job->path.data + strlen(copy->name));
    return lstat(path, &same) == 0 && same.st_mode == status->st_mode &&
           same.st_size == status->st_size && same.st_mtime == status->st_mtime &&
           same.st_mtim.tv_nsec == status->st_mtim.tv_nsec &&
           linkat(AT_FDCWD, path, to, name, 0) == 0;
}

static int copy_content(const struct job *job, int source, const struct stat *status, int made)
{
    const struct restatement *restatement = job->copy->restatement;
    if (!restatement || status->st_size > RESTATE_MAX_BYTES || !restate_applies(job->path.data))
        return status->st_size > 0 && fd_copy(source, made) < 0 ? fail(job) : 0;

    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf restated = {0};
    if (fd_read_all(source, RESTATE_MAX_BYTES, &text, job->err) < 0)
        return error_wrap(job->err, "%s", job->path.data);
    restate(restatement, buf_span(&text), &restated);
    if (fd_write_all(made, buf_span(&restated), job->err) < 0)
        return error_wrap(job->err, "%s", job->path.data);
    return 0;
}

static int copy_file(struct job *job, int source, const struct stat *status, int to,
                     const char *name)
{
    if (audience_count(job->copy->audience, job->copy->name, job->files++, job->err) < 0)
        return -1;
    if (link_earlier(job, status, to, name))
        return 0;
    CLEANUP(fd_close)
    int made = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status->st_mode & 0777);
    if (made < 0)
        return fail(job);
    if (copy_content(job, source, status, made) < 0)
        return -1;
    return set_times(job, made, status) < 0 ? fail(job) : 0;
}

static int copy_link(const struct job *job, int from, const char *from_name, int to,
                     const char *name)
{
    char text[PATH_MAX] = {0};
    if (readlinkat(from, from_name, text, sizeof(text) - 1) < 0)
        return errno == ENOENT ? 0 : fail(job);
    CLEANUP(buf_done) struct buf restated = {0};
    if (job->copy->restatement)
        restate(job->copy->restatement, span_of(text), &restated);
    return symlinkat(restated.len ? restated.data : text, to, name) < 0 ? fail(job) : 0;
}

static int copy_open(struct job *job, int *source, int to, const char *name);

static int copy_entry(struct job *job, int from, const struct dirent *entry, int to)
{
    const struct tree_copy *copy = job->copy;
    bool may_be_file = entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN;
    if ((!may_be_file && entry->d_type != DT_DIR && entry->d_type != DT_LNK) ||
        (copy->skips && copy->skips(copy->context, job->path.data)))
        return 0;
    CLEANUP(fd_close) int source = openat(from, entry->d_name, SOURCE_FLAGS | O_NOFOLLOW);
    if (source >= 0)
        return copy_open(job, &source, to, entry->d_name);
    if (errno == ELOOP)
        return copy_link(job, from, entry->d_name, to, entry->d_name);
    return errno == ENOENT || errno == EACCES || errno == ENXIO ? 0 : fail(job);
}

static int copy_entries(struct job *job, DIR *from, int to)
{
    size_t prefix_len = job->path.len;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(from);
        buf_truncate(&job->path, prefix_len);
        if (!entry)
            return errno ? fail(job) : 0;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        buf_add_char(&job->path, '/');
        buf_add_text(&job->path, entry->d_name);
        if (copy_entry(job, dirfd(from), entry, to) < 0)
            return -1;
    }
}

static int copy_directory(struct job *job, int *source, const struct stat *status, int to,
                          const char *name)
{
    if (job->depth >= TREE_COPY_MAX_DEPTH)
        return error_set(job->err, ERR_TOO_LARGE, "%s is more than %d directories deep",
                         job->copy->name, TREE_COPY_MAX_DEPTH);
    mode_t mode = status->st_mode & 0777;
    CLEANUP(dir_close) DIR *from = fdopendir(*source);
    *source = from ? -1 : *source;
    if (!from || mkdirat(to, name, mode | S_IRWXU) < 0)
        return fail(job);
    CLEANUP(fd_close) int made = openat(to, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (made < 0)
        return fail(job);

    job->depth++;
    if (copy_entries(job, from, made) < 0)
        return -1;
    job->depth--;
    /* The top stays writable, or it could not be moved into place. */
    bool closes = (mode & S_IRWXU) != S_IRWXU && job->depth > 0;
    return set_times(job, made, status) < 0 || (closes && fchmod(made, mode) < 0) ? fail(job) : 0;
}

static int copy_open(struct job *job, int *source, int to, const char *name)
{
    struct stat status;
    if (fstat(*source, &status) < 0)
        return fail(job);
    if (S_ISDIR(status.st_mode))
        return copy_directory(job, source, &status, to, name);
    return S_ISREG(status.st_mode) ? copy_file(job, *source, &status, to, name) : 0;
}

static int copy_top(struct job *job, int source, const char *to)
{
    struct stat status;
    char self[FD_PATH_BYTES];
    if (fstat(source, &status) < 0)
        return fail(job);
    if (S_ISLNK(status.st_mode))
        return copy_link(job, source, "", AT_FDCWD, to);
    CLEANUP(fd_close) int readable = open(fd_path(source, self), SOURCE_FLAGS);
    return readable < 0 ? fail(job) : copy_open(job, &readable, AT_FDCWD, to);
}

int tree_copy(const struct tree_copy *copy, int source, const char *to, struct error *err)
{
    struct job job = {copy, .err = err};
    clock_gettime(CLOCK_REALTIME, &job.began);
    buf_add_text(&job.path, copy->name);
    mode_t mask = umask(0);
    int result = copy_top(&job, source, to);
    umask(mask);
    audience_clear(copy->audience);
    buf_done(&job.path);
    return result == 0 && copy->survey ? survey_confirm(copy->survey, source, copy->name, err)
                                       : result;
}
