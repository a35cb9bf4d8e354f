#include "executor/workspace/layer/private_layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/checkout.h"
#include "git/repo/ignore.h"
#include "jail/shared/mount_api.h"

/* Beside each content. The link's text is one of the two marks, and the path from the root. */
#define LABEL ".at"
#define OUR_MOUNT_POINT '+'
#define USERS_DIRECTORY '='
/* The names in a directory's content that only stand for the host's, each with a NUL. */
#define BORROWED ".borrowed"

#define SMALL_FILE_BYTES (1 << 20)
#define MAX_ITEMS 1000

char *private_layer_directory(const char *state)
{
    return path_join(state, "layer");
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct layered *)one)->path, ((const struct layered *)other)->path);
}

void private_layer_read(struct private_layer *layer)
{
    struct error ignored;
    CLEANUP(string_free) char *directory = private_layer_directory(layer->state);
    CLEANUP(strings_done) struct strings names = {0};
    private_layer_done(layer);
    if (directory_list(directory, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        char text[PATH_MAX] = {0};
        CLEANUP(string_free) char *label = path_join(directory, names.items[i]);
        if (!text_ends_with(label, LABEL) || readlink(label, text, sizeof(text) - 1) < 2)
            continue;
        *APPEND(layer->items, layer->count) = (struct layered){
            path_join(layer->root, text + 1), xstrndup(label, strlen(label) - strlen(LABEL)),
            text[0] == OUR_MOUNT_POINT};
    }
    if (layer->count > 1)
        qsort(layer->items, layer->count, sizeof(*layer->items), by_path);
}

const struct layered *private_layer_find(const struct private_layer *layer, const char *path)
{
    for (size_t i = 0; i < layer->count; i++)
        if (strcmp(layer->items[i].path, path) == 0)
            return &layer->items[i];
    return NULL;
}

static int write_label(const struct private_layer *layer, const struct layered *item)
{
    CLEANUP(string_free)
    char *text = xasprintf("%c%s", item->made_mount_point ? OUR_MOUNT_POINT : USERS_DIRECTORY,
                           path_below(layer->root, item->path));
    CLEANUP(string_free) char *label = private_layer_label(item);
    CLEANUP(string_free) char *draft = xasprintf("%s.%08x", label, randombytes_random());
    return symlink(text, draft) < 0 ? -1 : rename(draft, label);
}

int private_layer_adopt(const char *state, const char *relative, const char *content,
                        struct error *err)
{
    CLEANUP(string_free) char *directory = private_layer_directory(state);
    CLEANUP(string_free) char *path = path_join("/", relative);
    CLEANUP(string_free) char *to = xasprintf("%s/%08x", directory, randombytes_random());
    if (directory_make(directory, err) < 0)
        return -1;
    if (write_label(&(struct private_layer){state, .root = "/"},
                    &(struct layered){path, to, true}) < 0 ||
        rename(content, to) < 0)
        return error_errno(err, "cannot keep the changes in %s", relative);
    return 0;
}

static void forget(const struct layered *item)
{
    CLEANUP(string_free) char *label = private_layer_label(item);
    unlink(label);
}

static int open_parent(const char *path)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    return open_without_links(AT_FDCWD, parent);
}

bool private_layer_has_mount_point(const struct private_layer *layer, const char *path)
{
    struct stat status;
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (!private_layer_find(layer, path) || lstat(path, &status) < 0)
        return false;
    return S_ISDIR(status.st_mode) ? directory_list(path, &names, &ignored) == 0 && names.count == 0
                                   : checkout_is_mount_point(&status);
}

bool private_layer_copies(const char *directory)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(string_free) char *path = path_join(directory, IGNORE_FILE);
    return beneath_read_path(path, SMALL_FILE_BYTES, &text, &ignored) == 0 &&
           span_equals(span_trim(buf_span(&text)), "*") && strcmp(path_name(directory), "_") == 0;
}

static int copy_files(const char *from, const char *to, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(fd_close) int source = open_without_links(AT_FDCWD, from);
    CLEANUP(fd_close) int target = open_without_links(AT_FDCWD, to);
    if (directory_list(from, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        CLEANUP(fd_close) int file = beneath_open(source, names.items[i], err);
        if (fstat(file, &status) < 0)
            continue;
        CLEANUP(fd_close)
        int copy = openat(target, names.items[i], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (copy < 0 || fd_copy(file, copy) < 0 || fchmod(copy, status.st_mode & 0777) < 0)
            return error_errno(err, "cannot copy %s/%s", from, names.items[i]);
    }
    return 0;
}

int private_layer_add(struct private_layer *layer, const char *path, mode_t mode, struct error *err)
{
    CLEANUP(string_free) char *directory = private_layer_directory(layer->state);
    CLEANUP(string_free) char *lock_path = xconcat(directory, ".lock");
    CLEANUP(fd_close) int lock = -1;
    if (directory_make(directory, err) < 0 || file_lock(lock_path, &lock, err) < 0)
        return -1;
    private_layer_read(layer);
    if (private_layer_find(layer, path))
        return 0;
    if (layer->count >= MAX_ITEMS)
        return error_set(err, ERR_TOO_LARGE, "the worktree's private layer has %d entries",
                         MAX_ITEMS);

    CLEANUP(string_free)
    char *content = xasprintf("%s/%08x%08x", directory, randombytes_random(), randombytes_random());
    if ((S_ISDIR(mode) ? mkdir(content, 0700) : mknod(content, S_IFREG, 0)) < 0 ||
        chmod(content, mode & 0777) < 0)
        return error_errno(err, "cannot create %s", content);
    if (private_layer_copies(path) && copy_files(path, content, err) < 0)
        return -1;
    if (write_label(layer, &(struct layered){(char *)path, content, false}) < 0)
        return error_errno(err, "cannot write in %s", directory);
    private_layer_read(layer);
    return 0;
}

/* Gives 1 if the item can be mounted. The label comes first, so no mount point is ever forgotten.
 */
static int make_mount_point(const struct private_layer *layer, const struct layered *item,
                            bool is_directory, struct error *err)
{
    struct stat status;
    const char *name = path_name(item->path);
    CLEANUP(fd_close) int parent = open_parent(item->path);
    /* Its directory may come back, as from a stash. */
    if (!fd_is_directory(parent))
        return 0;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return is_directory ? S_ISDIR(status.st_mode) : checkout_is_mount_point(&status);
    if ((!item->made_mount_point &&
         write_label(layer, &(struct layered){item->path, item->content, true}) < 0) ||
        ((is_directory ? mkdirat(parent, name, 0777)
                       : mknodat(parent, name, CHECKOUT_MOUNT_POINT_MODE, 0)) < 0 &&
         errno != EEXIST))
        return error_errno(err, "cannot create the mount point %s", item->path);
    return 1;
}

/* Gives one of the host's entries a place in the content, and notes that it is only borrowed. */
static int borrow(const struct layered *item, const char *name, const struct mount *model,
                  struct manifest *out, struct error *err)
{
    struct stat status;
    char text[PATH_MAX] = {0};
    CLEANUP(string_free) char *path = path_join(item->path, name);
    CLEANUP(string_free) char *list = xconcat(item->content, BORROWED);
    CLEANUP(fd_close) int content = open_without_links(AT_FDCWD, item->content);
    if (lstat(path, &status) < 0)
        return 0;
    bool is_link = readlink(path, text, sizeof(text) - 1) > 0;
    if (!beneath_has(content, name)) {
        CLEANUP(fd_close) int fd = open(list, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
        if (write(fd, name, strlen(name) + 1) < 0 ||
            ((is_link                   ? symlinkat(text, content, name)
              : S_ISDIR(status.st_mode) ? mkdirat(content, name, 0755)
                                        : mknodat(content, name, S_IFREG, 0)) < 0 &&
             errno != EEXIST))
            return error_errno(err, "cannot show %s in the private layer", path);
    }
    struct stat ours;
    if (!is_link && beneath_stat(content, name, &ours) && !S_ISLNK(ours.st_mode) &&
        S_ISDIR(ours.st_mode) == S_ISDIR(status.st_mode))
        manifest_add_like(out, model, path, NULL);
    return 0;
}

int private_layer_mount(const struct private_layer *layer, const struct layered *item, bool guarded,
                        const struct manifest *earlier, struct manifest *out, struct error *err)
{
    struct stat content;
    if (lstat(item->content, &content) < 0)
        return 0;
    int usable = make_mount_point(layer, item, S_ISDIR(content.st_mode), err);
    if (usable <= 0)
        return usable;

    size_t earlier_count = earlier->mount_count;
    manifest_add_like(out, &(struct mount){MOUNT_WRITE, .guarded = guarded}, item->path,
                      item->content);
    CLEANUP(strings_done) struct strings names = {0};
    if (!S_ISDIR(content.st_mode) || private_layer_copies(item->path))
        return 0;
    if (directory_list(item->path, &names, err) < 0)
        return -1;
    const struct mount borrowed = {guarded ? MOUNT_WRITE : MOUNT_READ, .guarded = guarded};
    for (size_t i = 0; i < names.count; i++)
        if (borrow(item, names.items[i], &borrowed, out, err) < 0)
            return -1;
    for (size_t i = 0; i < earlier_count; i++) {
        struct mount mount = earlier->mounts[i];
        const char *below = path_below(item->path, mount.path);
        if (below && below[0] && mount.kind != MOUNT_PIN && mount.kind != MOUNT_LINK)
            manifest_add_like(out, &mount, mount.path, mount.source);
    }
    return 0;
}

static void remove_mount_point(const struct layered *item)
{
    struct stat status;
    const char *name = path_name(item->path);
    CLEANUP(fd_close) int parent = open_parent(item->path);
    if (item->made_mount_point && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (S_ISDIR(status.st_mode) || checkout_is_mount_point(&status)))
        unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

int private_layer_remove(struct private_layer *layer, const char *path)
{
    private_layer_read(layer);
    const struct layered *item = private_layer_find(layer, path);
    if (!item)
        return EBUSY;
    if (remove(item->content) < 0)
        return errno;
    /* The mount goes only with its mount point, even if that is an empty directory of the user's.
     */
    remove_mount_point(&(struct layered){item->path, .made_mount_point = true});
    forget(item);
    private_layer_read(layer);
    return 0;
}

void private_layer_announce(const struct private_layer *layer)
{
    CLEANUP(string_free) char *directory = private_layer_directory(layer->state);
    CLEANUP(string_free) char *path = path_join(directory, PRIVATE_LAYER_NEWS);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    fd_close(&fd);
}

void private_layer_forget_below(struct private_layer *layer, const char *directory)
{
    bool changed = false;
    for (const struct layered *item = layer->items; item < layer->items + layer->count; item++) {
        struct stat status;
        if (path_below(directory, item->path) && lstat(item->path, &status) < 0) {
            forget(item);
            changed = true;
        }
    }
    if (changed)
        private_layer_read(layer);
}

char *private_layer_label(const struct layered *item)
{
    return xconcat(item->content, LABEL);
}

char *private_layer_path_of_label(const char *path, const char *copy)
{
    char text[PATH_MAX] = {0};
    CLEANUP(string_free) char *directory = path_parent(path);
    bool is_label = text_ends_with(path, LABEL) && strcmp(path_name(directory), "layer") == 0 &&
                    readlink(copy, text, sizeof(text) - 1) > 1;
    return is_label ? xstrdup(text + 1) : NULL;
}

void private_layer_move(struct private_layer *layer, const char *from, const char *to)
{
    for (struct layered *item = layer->items; item < layer->items + layer->count; item++) {
        CLEANUP(string_free) char *before = item->path;
        const char *below = path_below(from, before);
        item->path = below ? path_join(to, below) : xstrdup(before);
        if (below)
            write_label(layer, item);
    }
}

static void return_borrowed(const struct layered *item)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf names = {0};
    CLEANUP(string_free) char *list = xconcat(item->content, BORROWED);
    CLEANUP(fd_close) int content = open_without_links(AT_FDCWD, item->content);
    if (file_read(list, SIZE_MAX, &names, &ignored) < 0)
        return;
    struct span rest = buf_span(&names);
    for (struct span name; span_next(&rest, '\0', &name);) {
        struct stat status;
        if (beneath_stat(content, name.data, &status) &&
            (!S_ISREG(status.st_mode) || checkout_is_mount_point(&status)))
            unlinkat(content, name.data, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    }
    unlink(list);
}

/* Drops each file that the host has too by now, as after a merge. No run would see it again. */
static void drop_twins(const char *ours, const char *hosts)
{
    struct error ignored;
    struct stat status;
    struct stat host;
    if (lstat(ours, &status) < 0 || lstat(hosts, &host) < 0)
        return;
    if (!S_ISDIR(status.st_mode) && !S_ISDIR(host.st_mode) && !checkout_is_mount_point(&host))
        unlink(ours);

    CLEANUP(strings_done) struct strings names = {0};
    if (!S_ISDIR(status.st_mode) || !S_ISDIR(host.st_mode) ||
        directory_list(ours, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *below = path_join(ours, names.items[i]);
        CLEANUP(string_free) char *beside = path_join(hosts, names.items[i]);
        drop_twins(below, beside);
    }
    rmdir(ours);
}

int private_layer_hold(const char *state, int *lock, struct error *err)
{
    *lock = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *lock < 0 || flock(*lock, LOCK_SH) < 0 ? error_errno(err, "cannot lock %s", state) : 0;
}

void private_layer_release(const char *state, const char *root, int *lock)
{
    CLEANUP(private_layer_done) struct private_layer layer = {state, .root = root};
    CLEANUP(fd_close) int held = TAKE_FD(*lock);
    if (held < 0 || flock(held, LOCK_EX | LOCK_NB) < 0)
        return;
    private_layer_read(&layer);
    for (size_t i = layer.count; i-- > 0;) {
        struct stat status;
        struct layered *item = &layer.items[i];
        return_borrowed(item);
        remove_mount_point(item);
        /* A submodule's files may hold work. */
        if (!private_layer_copies(item->path) && !checkout_has(item->content, ".git"))
            drop_twins(item->content, item->path);
        rmdir(item->content);
        item->made_mount_point = false;
        if (lstat(item->content, &status) < 0)
            forget(item);
        else
            write_label(&layer, item);
    }
    flock(held, LOCK_UN);
}

void private_layer_done(struct private_layer *layer)
{
    for (size_t i = 0; i < layer->count; i++) {
        free(layer->items[i].path);
        free(layer->items[i].content);
    }
    free(TAKE(layer->items));
    layer->count = 0;
}
