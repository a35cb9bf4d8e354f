#include "executor/backends/landlock/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/backends/spool.h"
#include "jail/shared/mount_api.h"

#define SIGNPOST_MAX_BYTES (1 << 20)

/* What a denied directory lists as. */
#define EMPTY "run/empty"

/* The spool's directories, and the places that they stand for. */
static const struct spool_place {
    const char *name;
    const char *path;
    enum mount_kind kind;
} own_places[] = {
    {"tmp", "/tmp", MOUNT_WRITE},
    {"shm", VIEW_SHARED_MEMORY, MOUNT_WRITE},
    {"run", MANIFEST_RUNTIME, MOUNT_READ},
    {EMPTY, MANIFEST_RUNTIME "/empty", MOUNT_READ},
};

static enum access access_of(const struct mount *mount)
{
    if (!mount || (!mount_is_bound(mount) && mount->kind != MOUNT_DEVICE))
        return ACCESS_NONE;
    return mount->kind == MOUNT_READ ? ACCESS_READ : ACCESS_WRITE;
}

enum access view_access(const struct manifest *host, const char *path)
{
    return access_of(manifest_find(host, host->mount_count, path));
}

enum access view_floor(const struct manifest *host, const char *path)
{
    enum access floor = view_access(host, path);
    for (size_t i = 0; i < host->mount_count; i++)
        if (access_of(&host->mounts[i]) < floor && path_below(path, host->mounts[i].path))
            floor = access_of(&host->mounts[i]);
    return floor;
}

bool view_needs_warden(const struct view *view, const char *path, enum access access)
{
    const struct mount *mount = manifest_find(&view->host, view->host.mount_count, path);
    return mount && access_of(mount) >= access && view->floors[mount - view->host.mounts] < access;
}

bool view_is_pinned(const struct view *view, const char *path)
{
    return manifest_has_mount_below(&view->host, path);
}

static char *rebase(const char *path, const char *from, const char *to)
{
    const char *rest = path_below(from, path);
    return rest[0] ? path_join(to, rest) : xstrdup(to);
}

static char *locate_among(const struct view *view, size_t count, const char *path)
{
    const struct mount *mount = manifest_find(view->inside, count, path);
    if (mount && mount_is_bound(mount))
        return rebase(path, mount->path, mount->source);
    if (mount && mount->kind == MOUNT_LINK && mount->source[0] == '/') {
        CLEANUP(string_free) char *target = rebase(path, mount->path, mount->source);
        return locate_among(view, (size_t)(mount - view->inside->mounts), target);
    }
    for (size_t i = 0; i < COUNT(own_places) && (!mount || mount->kind == MOUNT_SCRATCH); i++) {
        CLEANUP(string_free) char *place = path_join(view->spool, own_places[i].name);
        if (path_below(own_places[i].path, path))
            return rebase(path, own_places[i].path, place);
    }
    return xstrdup(path);
}

char *view_locate(const struct view *view, const char *path)
{
    return locate_among(view, view->inside->mount_count, path);
}

/* What is not a plain absolute path stays as it is. */
static void add_located(const struct view *view, struct span text, struct buf *out)
{
    CLEANUP(string_free) char *given = span_dup(text);
    CLEANUP(string_free) char *normal = path_normalize(given);
    CLEANUP(string_free) char *located = given[0] == '/' ? view_locate(view, normal) : NULL;
    buf_add_text(out, located && strcmp(located, normal) != 0 ? located : given);
}

/* A shell would stop at a program that it can see and may not read, where mounts show none. */
static void add_search_path(const struct view *view, struct span rest, struct buf *out)
{
    const char *separator = "";
    for (struct span item; span_next(&rest, ':', &item);) {
        CLEANUP(buf_done) struct buf located = {0};
        add_located(view, item, &located);
        CLEANUP(string_free)
        char *real = span_starts_with(item, "/") ? realpath(buf_text(&located), NULL) : NULL;
        if (real && view_access(&view->host, real) == ACCESS_NONE && !view_is_pinned(view, real))
            continue;
        buf_printf(out, "%s%s", separator, buf_text(&located));
        separator = ":";
    }
}

static void restate_variables(struct view *view)
{
    const struct strings *variables = &view->inside->environment;
    for (size_t i = 0; i < variables->count; i++) {
        struct span value = span_of(variables->items[i]);
        struct span name = {0};
        span_next(&value, '=', &name);
        struct buf entry = {0};
        buf_printf(&entry, "%.*s=", (int)name.len, name.data);
        if (span_equals(name, "PATH"))
            add_search_path(view, value, &entry);
        else
            add_located(view, value, &entry);
        strings_adopt(&view->host.environment, buf_take(&entry));
    }
    CLEANUP(string_free) char *temporary = view_locate(view, "/tmp");
    CLEANUP(string_free) char *zsh_prefix = path_join(temporary, "zsh");
    manifest_set_variable(&view->host, "TMPDIR", temporary);
    manifest_set_variable(&view->host, "TMPPREFIX", zsh_prefix);
}

/* The host's file that a mount lies over. */
static char *beneath(const struct view *view, const struct mount *mount)
{
    const struct mount *outer = manifest_outer(view->inside, mount);
    return outer && outer->kind == MOUNT_READ ? rebase(mount->path, outer->path, outer->source)
                                              : xstrdup(mount->path);
}

/*
 * Takes away the access to what a mount lies over. A deny of reading costs all the directories
 * above it their rule, so it is spared where there is nothing to read.
 */
static void close_off(struct view *view, const struct mount *mount, struct manifest *places)
{
    struct stat status = {0};
    CLEANUP(string_free) char *path = beneath(view, mount);
    /* A live command can close a directory for just this moment. */
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return;
    if (view_access(places, path) == ACCESS_NONE) {
        if (manifest_has_mount_below(places, path))
            manifest_add(places, MOUNT_HIDE, path, NULL);
        return;
    }
    bool harmless = S_ISSOCK(status.st_mode) || S_ISLNK(status.st_mode) ||
                    strings_contain(&view->inside->signposts, mount->path);
    manifest_add(places, harmless ? MOUNT_READ : MOUNT_HIDE, path, NULL);
    if (mount_is_moved(mount) && S_ISREG(status.st_mode))
        manifest_add(&view->covers, MOUNT_READ, path, mount->source);
    if (mount->kind == MOUNT_HIDE && S_ISDIR(status.st_mode) &&
        !manifest_is_covered(view->inside, mount)) {
        CLEANUP(string_free) char *empty = path_join(view->spool, EMPTY);
        manifest_add(&view->covers, MOUNT_READ, path, empty);
    }
}

static void list_places(struct view *view, struct manifest *places)
{
    const struct manifest *inside = view->inside;
    const struct mount *end = inside->mounts + inside->mount_count;
    for (const struct mount *mount = inside->mounts; mount < end; mount++) {
        if ((mount_is_bound(mount) && !mount_is_moved(mount)) || mount->kind == MOUNT_DEVICE)
            manifest_add_like(places, mount, mount->path, NULL);
        else if (mount->kind != MOUNT_PIN && mount->kind != MOUNT_LINK)
            close_off(view, mount, places);
    }
    /* These lie in directories that are closed by now, such as $WRIT_HOME. */
    for (const struct mount *mount = inside->mounts; mount < end; mount++) {
        if (!mount_is_moved(mount) || manifest_is_covered(inside, mount))
            continue;
        const struct mount *outer = manifest_outer(inside, mount);
        if (outer && outer->kind == MOUNT_READ && mount_is_moved(outer))
            close_off(view, mount, places);
        if (view_access(places, mount->source) < access_of(mount))
            manifest_add(places, mount->kind, mount->source, NULL);
    }
    for (size_t i = 0; i < COUNT(own_places); i++) {
        CLEANUP(string_free) char *path = path_join(view->spool, own_places[i].name);
        manifest_add(places, own_places[i].kind, path, NULL);
    }
}

int view_plan(const struct manifest *inside, const char *spool, struct view *out, struct error *err)
{
    CLEANUP(view_done) struct view view = {.inside = inside, .spool = spool};
    CLEANUP(manifest_done) struct manifest places = {0};
    list_places(&view, &places);
    struct manifest *host = &view.host;
    for (const struct mount *mount = places.mounts; mount < places.mounts + places.mount_count;
         mount++) {
        if (manifest_is_covered(&places, mount))
            continue;
        /* The warden goes by names, so a deny must have only one. */
        if (access_of(mount) < view_access(host, mount->path) && file_ignores_case(mount->path))
            return error_set(err, ERR_UNSUPPORTED,
                             "the backend \"landlock\" cannot enforce the deny of %s:%s on a file "
                             "system that ignores case",
                             mount->kind == MOUNT_READ ? "write" : "read", mount->path);
        manifest_add_like(host, mount, mount->path, NULL);
    }
    view.floors = xcalloc(host->mount_count, sizeof(*view.floors));
    for (size_t i = 0; i < host->mount_count; i++)
        view.floors[i] = view_floor(host, host->mounts[i].path);

    restate_variables(&view);
    host->directory = inside->directory ? view_locate(&view, inside->directory) : NULL;
    host->limits = inside->limits;
    strings_add_all(&host->cgroups, &inside->cgroups);
    *out = view;
    view = (struct view){0};
    return 0;
}

/* A mount in a private directory, or among Writ's own, becomes a link there. */
static int link_mount(const struct view *view, const struct mount *mount, struct error *err)
{
    const struct mount *outer = manifest_outer(view->inside, mount);
    while (outer && outer->kind == MOUNT_FRAME)
        outer = manifest_outer(view->inside, outer);
    if (outer ? outer->kind != MOUNT_WRITE || !mount_is_moved(outer)
              : !path_below(MANIFEST_RUNTIME, mount->path))
        return 0;
    const char *top = outer ? outer->path : MANIFEST_RUNTIME;
    CLEANUP(string_free) char *directory = outer ? xstrdup(outer->source) : view_locate(view, top);
    CLEANUP(string_free) char *path = rebase(mount->path, top, "/");
    CLEANUP(fd_close) int root = open_without_links(AT_FDCWD, directory);
    if (root < 0 || mount_link_make(root, path, mount->source) < 0)
        return error_errno(err, "cannot create a link for %s in %s", mount->path, directory);
    return 0;
}

/* A command may have put anything there. What is no small file is left for git to complain of. */
static bool read_signpost(const char *path, struct buf *out)
{
    struct stat status;
    struct error ignored;
    CLEANUP(fd_close) int fd = open_without_links(AT_FDCWD, path);
    CLEANUP(string_free) char *self = xasprintf("/proc/self/fd/%d", fd);
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read(self, SIGNPOST_MAX_BYTES, out, &ignored) == 0;
}

/*
 * Git reads as many bytes of a `.git` file as stat() gave, and that call is not trapped. So the
 * text names a short link, and is filled up with line ends.
 */
static int fit_signpost(const struct view *view, size_t index, struct buf *text, struct error *err)
{
    const char *path = view->inside->signposts.items[index];
    size_t lead = strcspn(buf_text(text), "/");
    CLEANUP(string_free) char *target = span_dup(span_trim(span_of(buf_text(text) + lead)));
    CLEANUP(string_free) char *alias = spool_alias(view->spool);
    CLEANUP(string_free) char *alias_inside = view_locate(view, alias);
    CLEANUP(string_free) char *links = view_locate(view, MANIFEST_RUNTIME);
    CLEANUP(string_free) char *link = xasprintf("%s/%zu", links, index);
    struct stat status;
    /* The first signpost makes the alias. In a shared directory, another's file must not pass. */
    bool has_alias = lstat(alias_inside, &status) == 0;
    if (lstat(path, &status) < 0 || symlink(target, link) < 0 ||
        (!has_alias && (symlink(links, alias) < 0 || symlink(links, alias_inside) < 0)))
        return error_errno(err, "cannot create %s to stand in for %s", alias, path);
    buf_truncate(text, lead);
    buf_printf(text, "%s/%zu", alias, index);
    if ((size_t)status.st_size < text->len || status.st_size > SIGNPOST_MAX_BYTES)
        return error_set(err, ERR_UNSUPPORTED, "%s is not as git wrote it", path);
    while (text->len < (size_t)status.st_size)
        buf_add_char(text, '\n');
    return 0;
}

static int restate_signpost(struct view *view, size_t index, struct error *err)
{
    const char *path = view->inside->signposts.items[index];
    CLEANUP(string_free) char *source = view_locate(view, path);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf restated = {0};
    if (!read_signpost(source, &text))
        return 0;
    struct span rest = buf_span(&text);
    for (struct span line; span_next(&rest, '\n', &line);) {
        const char *slash = memchr(line.data, '/', line.len);
        size_t lead = slash ? (size_t)(slash - line.data) : line.len;
        buf_add(&restated, line.data, lead);
        add_located(view, (struct span){line.data + lead, line.len - lead}, &restated);
        buf_add_char(&restated, '\n');
    }

    CLEANUP(string_free) char *copy = xasprintf("%s/run/signpost-%zu", view->spool, index);
    const struct mount *mount = manifest_find(view->inside, view->inside->mount_count, path);
    bool is_cover = mount && strcmp(mount->path, path) == 0;
    if (is_cover && fit_signpost(view, index, &restated, err) < 0)
        return -1;
    manifest_add(&view->covers, MOUNT_READ, is_cover ? path : source, copy);
    return file_replace(copy, buf_span(&restated), FILE_CACHED, err);
}

int view_furnish(struct view *view, struct error *err)
{
    const struct manifest *inside = view->inside;
    for (size_t i = 0; i < COUNT(own_places); i++) {
        CLEANUP(string_free) char *path = path_join(view->spool, own_places[i].name);
        if (directory_make(path, err) < 0)
            return -1;
    }
    for (const struct mount *mount = inside->mounts; mount < inside->mounts + inside->mount_count;
         mount++)
        if ((mount_is_bound(mount) || mount->kind == MOUNT_LINK) &&
            !manifest_is_covered(inside, mount) && link_mount(view, mount, err) < 0)
            return -1;
    for (size_t i = 0; i < inside->signposts.count; i++)
        if (restate_signpost(view, i, err) < 0)
            return -1;
    return 0;
}

void view_done(struct view *view)
{
    manifest_done(&view->host);
    manifest_done(&view->covers);
    free(TAKE(view->floors));
}
