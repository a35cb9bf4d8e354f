#include "executor/workspace/inherit/tree_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/workspace/inherit/thread_pool.h"

#define SOURCE_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

#define PROGRESS_PAUSE_MS 200

/* What the threads share. */
struct whole {
    const struct tree_copy *copy;
    struct timespec began;
    struct thread_pool pool;
    atomic_size_t files;
    atomic_bool has_failed;
    struct error *err; /* of whoever failed first */
};

/* One directory, or the top, as one thread copies it. */
struct copy_job {
    struct whole *whole;
    struct buf path; /* of the present entry */
    unsigned depth;
    DIR *from;
    int to;
    struct stat status;
    struct error err;
};

static void give_up(struct whole *whole, const struct error *cause)
{
    if (!atomic_exchange(&whole->has_failed, true))
        *whole->err = *cause;
}

static int fail(struct copy_job *job)
{
    return error_errno(&job->err, "cannot copy %s", job->path.data);
}

/* A time in the future would pass a build's product off as newer than every edit. */
static int set_times(struct copy_job *job, int fd, const struct stat *status)
{
    bool is_ahead = status->st_mtime > job->whole->began.tv_sec;
    return futimens(
        fd, (struct timespec[]){status->st_atim, is_ahead ? job->whole->began : status->st_mtim});
}

static bool link_earlier(struct copy_job *job, const struct stat *status, int to, const char *name)
{
    const struct tree_copy *copy = job->whole->copy;
    if (!copy->earlier || status->st_ctime >= copy->earlier_began_s)
        return false;
    struct stat same;
    CLEANUP(string_free) char *path = xconcat(copy->earlier, job->path.data + strlen(copy->name));
    return lstat(path, &same) == 0 && same.st_mode == status->st_mode &&
           same.st_size == status->st_size && same.st_mtime == status->st_mtime &&
           same.st_mtim.tv_nsec == status->st_mtim.tv_nsec &&
           linkat(AT_FDCWD, path, to, name, 0) == 0;
}

static int copy_content(struct copy_job *job, int source, const struct stat *status, int made)
{
    const struct restatement *restatement = job->whole->copy->restatement;
    if (!restatement || status->st_size > RESTATE_MAX_BYTES || !restate_applies(job->path.data))
        return status->st_size > 0 && fd_copy(source, made) < 0 ? fail(job) : 0;

    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf restated = {0};
    if (fd_read_all(source, RESTATE_MAX_BYTES, &text, &job->err) < 0)
        return error_wrap(&job->err, "%s", job->path.data);
    restate(restatement, buf_span(&text), &restated);
    if (fd_write_all(made, buf_span(&restated), &job->err) < 0)
        return error_wrap(&job->err, "%s", job->path.data);
    return 0;
}

static int copy_file(struct copy_job *job, int source, const struct stat *status, int to,
                     const char *name)
{
    job->whole->files++;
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

static int copy_link(struct copy_job *job, int from, const char *from_name, int to,
                     const char *name)
{
    char text[PATH_MAX] = {0};
    if (readlinkat(from, from_name, text, sizeof(text) - 1) < 0)
        return errno == ENOENT ? 0 : fail(job);
    CLEANUP(buf_done) struct buf restated = {0};
    if (job->whole->copy->restatement)
        restate(job->whole->copy->restatement, span_of(text), &restated);
    return symlinkat(restated.len ? restated.data : text, to, name) < 0 ? fail(job) : 0;
}

static int copy_open(struct copy_job *job, int *source, int to, const char *name);

static bool is_skipped(struct copy_job *job)
{
    const struct tree_copy *copy = job->whole->copy;
    if (!copy->skips)
        return false;
    pthread_mutex_lock(&job->whole->pool.lock);
    bool skips = copy->skips(copy->context, job->path.data);
    pthread_mutex_unlock(&job->whole->pool.lock);
    return skips;
}

static int copy_entry(struct copy_job *job, int from, const struct dirent *entry, int to)
{
    bool may_be_file = entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN;
    if ((!may_be_file && entry->d_type != DT_DIR && entry->d_type != DT_LNK) || is_skipped(job))
        return 0;
    CLEANUP(fd_close) int source = openat(from, entry->d_name, SOURCE_FLAGS | O_NOFOLLOW);
    if (source >= 0)
        return copy_open(job, &source, to, entry->d_name);
    if (errno == ELOOP)
        return copy_link(job, from, entry->d_name, to, entry->d_name);
    return errno == ENOENT || errno == EACCES || errno == ENXIO ? 0 : fail(job);
}

static int copy_entries(struct copy_job *job)
{
    size_t prefix_len = job->path.len;
    while (!job->whole->has_failed) {
        errno = 0;
        const struct dirent *entry = readdir(job->from);
        buf_truncate(&job->path, prefix_len);
        if (!entry)
            return errno ? fail(job) : 0;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        buf_add_char(&job->path, '/');
        buf_add_text(&job->path, entry->d_name);
        if (copy_entry(job, dirfd(job->from), entry, job->to) < 0)
            return -1;
    }
    return 0;
}

static int fill_directory(struct copy_job *job)
{
    if (copy_entries(job) < 0)
        return -1;
    /* The top stays writable, or it could not be moved into place. */
    mode_t mode = job->status.st_mode & 0777;
    bool closes = (mode & S_IRWXU) != S_IRWXU && job->depth > 1;
    return set_times(job, job->to, &job->status) < 0 || (closes && fchmod(job->to, mode) < 0)
               ? fail(job)
               : 0;
}

static void job_free(struct copy_job **job)
{
    if (!*job)
        return;
    dir_close(&(*job)->from);
    fd_close(&(*job)->to);
    buf_done(&(*job)->path);
    free(TAKE(*job));
}

static void work(void *item)
{
    CLEANUP(job_free) struct copy_job *job = item;
    if (fill_directory(job) < 0)
        give_up(job->whole, &job->err);
}

static int copy_directory(struct copy_job *job, int *source, const struct stat *status, int to,
                          const char *name)
{
    if (job->depth >= TREE_COPY_MAX_DEPTH)
        return error_set(&job->err, ERR_TOO_LARGE, "%s is more than %d directories deep",
                         job->whole->copy->name, TREE_COPY_MAX_DEPTH);
    CLEANUP(job_free) struct copy_job *below = xcalloc(1, sizeof(*below));
    *below = (struct copy_job){job->whole, .depth = job->depth + 1, fdopendir(*source), -1,
                               .status = *status};
    *source = below->from ? -1 : *source;
    buf_add_text(&below->path, job->path.data);
    if (!below->from || mkdirat(to, name, (status->st_mode & 0777) | S_IRWXU) < 0 ||
        (below->to = openat(to, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return fail(job);
    struct copy_job *handed = TAKE(below);
    if (!thread_pool_offer(&job->whole->pool, handed))
        work(handed);
    return 0;
}

static int copy_open(struct copy_job *job, int *source, int to, const char *name)
{
    struct stat status;
    if (fstat(*source, &status) < 0)
        return fail(job);
    if (S_ISDIR(status.st_mode))
        return copy_directory(job, source, &status, to, name);
    return S_ISREG(status.st_mode) ? copy_file(job, *source, &status, to, name) : 0;
}

static int copy_top(struct copy_job *job, int source, const char *to)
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
    struct whole whole = {copy, .err = err};
    struct copy_job top = {.whole = &whole};
    clock_gettime(CLOCK_REALTIME, &whole.began);
    thread_pool_open(&whole.pool, work);
    buf_add_text(&top.path, copy->name);
    mode_t mask = umask(0);
    if (copy_top(&top, source, to) < 0)
        give_up(&whole, &top.err);
    while (!thread_pool_await(&whole.pool, PROGRESS_PAUSE_MS))
        if (reporter_count(copy->reporter, copy->name, whole.files, &top.err) < 0)
            give_up(&whole, &top.err);
    thread_pool_close(&whole.pool);
    umask(mask);
    reporter_clear(copy->reporter);
    buf_done(&top.path);
    if (whole.has_failed)
        return -1;
    return copy->scan ? folder_scan_confirm(copy->scan, source, copy->name, err) : 0;
}
