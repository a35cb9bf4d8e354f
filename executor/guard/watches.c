#include "executor/guard/watches.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define DIRECTORY_EVENTS \
    (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK)
/* The kernel merges like events that follow each other. An open between two closes parts them. */
#define FILE_EVENTS (IN_OPEN | IN_CLOSE_WRITE)

void watches_open(struct watches *out)
{
    *out = (struct watches){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
}

static int by_number(const void *number, const void *watch)
{
    return *(const int *)number - ((const struct watch *)watch)->number;
}

static struct watch *find(const struct watches *watches, int number)
{
    return watches->count
               ? bsearch(&number, watches->items, watches->count, sizeof(struct watch), by_number)
               : NULL;
}

/* The kernel counts up, and gives a file that is watched already its old number. */
static struct watch *add(struct watches *watches, const char *route, const char *path,
                         uint32_t events, bool has_room)
{
    int number = inotify_add_watch(watches->fd, route, events);
    struct watch *watch = find(watches, number);
    if (number < 0 || (!watch && !has_room)) {
        inotify_rm_watch(watches->fd, number);
        return NULL;
    }
    if (!watch) {
        watch = APPEND(watches->items, watches->count);
        *watch = (struct watch){.number = number};
    }
    free(watch->path);
    watch->path = xstrdup(path);
    return watch;
}

bool watches_add_directory(struct watches *watches, const char *path)
{
    bool has_room = watches->count - watches->file_count < WATCHES_MAX_DIRECTORIES;
    if (add(watches, path, path, DIRECTORY_EVENTS | (watches->hears_modes ? IN_ATTRIB : 0),
            has_room))
        return true;
    watches->has_gaps |= access(path, R_OK) == 0;
    return false;
}

bool watches_add_file(struct watches *watches, const char *path, const struct statx *file, int fd,
                      bool is_secret)
{
    char self[FD_PATH_BYTES];
    struct watch *watch = add(watches, fd < 0 ? path : fd_path(fd, self), path,
                              FILE_EVENTS | (fd < 0 ? IN_DONT_FOLLOW : 0),
                              watches->file_count / (is_secret ? 2 : 1) < WATCHES_MAX_FILES);
    if (!watch)
        return false;
    if (!watch->file) {
        watch->file = xmalloc(sizeof(*file));
        watches->file_count++;
    }
    *watch->file = *file;
    int mode = fd < 0 ? O_RDONLY : fcntl(fd, F_GETFL) & O_ACCMODE;
    watch->writers += mode == O_WRONLY || mode == O_RDWR;
    return true;
}

static void drop(struct watches *watches, struct watch *watch)
{
    watches->file_count -= watch->file != NULL;
    free(watch->path);
    free(watch->file);
    watches->count--;
    memmove(watch, watch + 1, (size_t)(watches->items + watches->count - watch) * sizeof(*watch));
}

void watches_drop_closed_files(struct watches *watches)
{
    size_t kept = 0;
    for (struct watch *watch = watches->items; watch < watches->items + watches->count; watch++) {
        if (!watch->file || watch->writers > 0) {
            watches->items[kept++] = *watch;
            continue;
        }
        inotify_rm_watch(watches->fd, watch->number);
        watches->file_count--;
        free(watch->path);
        free(watch->file);
    }
    watches->count = kept;
}

bool watches_read(struct watches *watches,
                  void (*hear)(void *context, struct watch *watch,
                               const struct inotify_event *event),
                  void *context)
{
    union {
        struct inotify_event aligned;
        char bytes[65536];
    } block;
    ssize_t len = read(watches->fd, &block, sizeof(block));
    for (ssize_t at = 0; at < len;) {
        const struct inotify_event *event = (const struct inotify_event *)(block.bytes + at);
        at += (ssize_t)(sizeof(*event) + event->len);
        struct watch *watch = find(watches, event->wd);
        if (watch && event->mask & IN_IGNORED)
            drop(watches, watch);
        else if (watch ? !(event->mask & IN_OPEN) : event->mask & IN_Q_OVERFLOW)
            hear(context, watch, event);
    }
    return len > 0;
}
