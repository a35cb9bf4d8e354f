#include "executor/workspace/origins/made.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

#define FIRST_CAPACITY 256
/* The file is rewritten once it has this many notes, if most have been replaced. */
#define WORTH_REWRITING 65536
/* Past this many files it starts again with one run's, since the user's removals go unnoticed. */
#define MAX_FILES 2000000
#define NS_A_SECOND INT64_C(1000000000)

static int64_t to_ns(struct statx_timestamp time)
{
    return time.tv_sec * NS_A_SECOND + time.tv_nsec;
}

static struct made_note key_of(const struct statx *file)
{
    return (struct made_note){file->stx_ino,
                              .born_ns = file->stx_mask & STATX_BTIME ? to_ns(file->stx_btime) : 0};
}

/* The file's slot, or the empty one where it would go. No file has the inode 0. */
static struct made_file *slot_of(const struct made *made, const struct made_note *key)
{
    size_t at = (size_t)((key->inode ^ (uint64_t)key->born_ns) * 0x9e3779b97f4a7c15U >> 32);
    for (;; at++) {
        struct made_file *file = &made->files[at % made->capacity];
        if (file->note.inode == 0 ||
            (file->note.inode == key->inode && file->note.born_ns == key->born_ns))
            return file;
    }
}

static struct made_file *find(const struct made *made, const struct statx *file)
{
    struct made_note key = key_of(file);
    struct made_file *found = made->count ? slot_of(made, &key) : NULL;
    return found && found->note.inode ? found : NULL;
}

static struct made_file *find_or_add(struct made *made, const struct made_note *key)
{
    if (2 * made->count >= made->capacity) {
        struct made old = *made;
        made->capacity = old.capacity ? 4 * old.capacity : FIRST_CAPACITY;
        made->files = xcalloc(made->capacity, sizeof(*made->files));
        for (size_t i = 0; i < old.capacity; i++)
            if (old.files[i].note.inode)
                *slot_of(made, &old.files[i].note) = old.files[i];
        free(old.files);
    }
    struct made_file *file = slot_of(made, key);
    if (file->note.inode == 0) {
        file->note = *key;
        made->count++;
    }
    return file;
}

static int open_notes(const struct made *made, int flags)
{
    CLEANUP(string_free) char *path = path_join(made->state, "made");
    return open(path, flags | O_CLOEXEC, 0600);
}

static void catch_up(struct made *made, int fd)
{
    struct made_note notes[512];
    if (lseek(fd, 0, SEEK_END) < made->read)
        made->read = 0;
    for (ssize_t len;
         (len = pread(fd, notes, sizeof(notes), made->read)) >= (ssize_t)sizeof(*notes);)
        for (size_t i = 0; i < (size_t)len / sizeof(*notes); i++) {
            made->read += (off_t)sizeof(*notes);
            struct made_file *file = notes[i].inode ? find_or_add(made, &notes[i]) : NULL;
            if (file && !file->ours)
                file->note = notes[i];
            if (file)
                file->stored = true;
        }
}

static bool is_live(int fd, int64_t run)
{
    struct flock lock = {F_WRLCK, SEEK_SET, run, .l_len = 1};
    return run > 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool holds(const struct made_file *found, const struct statx *file)
{
    return found && found->note.until_ns >= to_ns(file->stx_ctime);
}

bool made_by_run(struct made *made, const struct statx *file)
{
    const struct made_file *found = find(made, file);
    if (holds(found, file) || (found && found->ours))
        return holds(found, file);
    CLEANUP(fd_close) int fd = open_notes(made, O_RDONLY);
    if (fd < 0)
        return false;
    catch_up(made, fd);
    found = find(made, file);
    return holds(found, file) || (found && is_live(fd, found->note.run));
}

bool made_is_safe(const struct made *made, const struct statx *file)
{
    const struct made_file *found = find(made, file);
    return found && found->safe;
}

bool made_by_live_run(struct made *made, const struct statx *file)
{
    CLEANUP(made_done) struct made others = {.state = made->state};
    if (!made_by_run(&others, file))
        return false;
    int64_t run = find(&others, file)->note.run;
    return run > 0 && run != made->run;
}

/* Or a run that fills the disk could not say at its end which files did that. */
static void set_room_aside(struct made *made)
{
    made->room = made->room ? 4 * made->room : FIRST_CAPACITY;
    CLEANUP(fd_close) int fd = open_notes(made, O_WRONLY | O_CREAT);
    (void)!fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_END),
                     (off_t)(made->room * sizeof(struct made_note)));
}

struct made_file *made_note(struct made *made, const struct statx *file, bool by_run, bool safe)
{
    struct made_note key = key_of(file);
    struct made_file *noted = find_or_add(made, &key);
    if (!noted->ours && ++made->own_count > made->room)
        set_room_aside(made);
    noted->note.until_ns = by_run ? INT64_MAX : 0;
    noted->note.run = 0;
    noted->ours = true;
    noted->unsaved = by_run || noted->stored;
    noted->safe = safe;
    return noted;
}

/* A note that was cut short would shift all later ones. */
static void append(int fd, struct span notes)
{
    off_t size = lseek(fd, 0, SEEK_END);
    off_t stray = size % (off_t)sizeof(struct made_note);
    struct error lost_notes_are_safe;
    if (stray == 0 || ftruncate(fd, size - stray) == 0)
        (void)!fd_write_all(fd, notes, &lost_notes_are_safe);
}

void made_share(struct made *made, const struct statx *file)
{
    struct made_file *noted = find(made, file);
    if (!noted)
        return;
    if (made->run == 0) {
        made->run = 1 + (int64_t)randombytes_random();
        made->fd = open_notes(made, O_RDWR | O_APPEND | O_CREAT);
        fcntl(made->fd, F_OFD_SETLK, &(struct flock){F_WRLCK, SEEK_SET, made->run, .l_len = 1});
    }
    struct made_note note = key_of(file);
    note.run = noted->note.until_ns ? made->run : 0;
    noted->stored = noted->unsaved = true;
    append(made->fd, (struct span){(char *)&note, sizeof(note)});
}

bool made_save(struct made *made)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    bool rewrites = made->read / (off_t)sizeof(struct made_note) > WORTH_REWRITING;
    CLEANUP(buf_done) struct buf news = {0};
    CLEANUP(buf_done) struct buf all = {0};
    for (struct made_file *file = made->files; file < made->files + made->capacity; file++) {
        if (file->note.until_ns == INT64_MAX)
            file->note.until_ns = now.tv_sec * NS_A_SECOND + now.tv_nsec;
        if (file->unsaved)
            buf_add(&news, &file->note, sizeof(file->note));
        if (rewrites && (file->note.until_ns || file->note.run) &&
            (file->ours || made->count < MAX_FILES))
            buf_add(&all, &file->note, sizeof(file->note));
    }
    CLEANUP(fd_close) int fd = news.len ? open_notes(made, O_WRONLY | O_APPEND | O_CREAT) : -1;
    if (fd < 0)
        return false;
    rewrites = rewrites && (off_t)all.len < made->read / 2 &&
               lseek(fd, 0, SEEK_END) == made->read && ftruncate(fd, 0) == 0;
    append(fd, buf_span(rewrites ? &all : &news));
    return true;
}

void made_await_tick(struct timespec since)
{
    struct timespec now;
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    for (long waited_ns = 0; waited_ns <= 2 * tick.tv_nsec; waited_ns += tick.tv_nsec / 8) {
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (now.tv_sec != since.tv_sec ? now.tv_sec > since.tv_sec : now.tv_nsec > since.tv_nsec)
            return;
        nanosleep(&(struct timespec){.tv_nsec = tick.tv_nsec / 8}, NULL);
    }
}

void made_done(struct made *made)
{
    free(made->files);
    if (made->run)
        fd_close(&made->fd);
    *made = (struct made){.state = made->state};
}
