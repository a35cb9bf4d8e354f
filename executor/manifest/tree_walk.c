#include "executor/manifest/tree_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

/* As many as the kernel follows. */
#define MAX_LINK_HOPS 40

/* One file, as the walk meets it. */
struct node {
    int parent;
    const char *name;
    const char *path;
    unsigned char type; /* DT_DIR and so on */
    const struct cursor *cursor;
    enum access outer; /* what the enclosing mount gives it */
    unsigned depth;
};

/* A name that is not there is no failure. */
static bool add_entry(struct buf *listing, int directory, const char *name, unsigned char type)
{
    struct stat status;
    if (type == DT_UNKNOWN) {
        if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return errno == ENOENT || errno == ENAMETOOLONG;
        type = (unsigned char)IFTODT(status.st_mode);
    }
    buf_add_char(listing, (char)type);
    buf_add(listing, name, strlen(name) + 1);
    return true;
}

static bool list_all(int directory, struct buf *listing)
{
    union {
        struct dirent64 aligned;
        char bytes[8192];
    } block;
    for (ssize_t len; (len = getdents64(directory, &block, sizeof(block))) != 0;) {
        if (len < 0)
            return errno == ENOENT;
        for (ssize_t at = 0; at < len;) {
            const struct dirent64 *entry = (const struct dirent64 *)(block.bytes + at);
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                !add_entry(listing, directory, entry->d_name, entry->d_type))
                return false;
        }
    }
    return true;
}

static int open_node(const struct node *node, int flags)
{
    return openat(node->parent, node->name, flags | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* `listings` may be NULL. */
static bool list_everything(const struct node *node, struct listings *listings, int *fd,
                            struct buf *listing)
{
    if (listings && listings_recall(listings, node->parent, node->name, listing))
        return listing->len == 0 || (*fd = open_node(node, O_PATH)) >= 0;
    *fd = open_node(node, O_RDONLY);
    if (*fd < 0)
        return errno == ENOENT;
    if (faccessat(*fd, ".", X_OK, 0) < 0 || !list_all(*fd, listing))
        return false;
    if (listings)
        listings_keep(listings, *fd, buf_span(listing));
    return true;
}

/* Whether a plain file here has its directory's access, unless "**" leads to its name. */
static bool is_uniform(const struct cursor *cursor)
{
    for (size_t i = 0; i < cursor->thread_count; i++)
        if (!cursor->threads[i].floating)
            return false;
    return cursor_access(cursor) > ACCESS_NONE;
}

/* Opens the directory and lists what needs a look. False if that cannot be known. */
static bool look_inside(const struct survey *survey, const struct node *node, bool everything,
                        int *fd, struct buf *listing)
{
    CLEANUP(strings_done) struct strings names = {0};
    bool may_recall = !everything && is_uniform(node->cursor);
    everything = everything || !cursor_names(node->cursor, &names);
    if (!everything && names.count == 0)
        return true;
    if (node->depth > SURVEY_MAX_DEPTH || strlen(node->path) + NAME_MAX >= PATH_MAX - 1)
        return false;
    if (everything)
        return list_everything(node, may_recall ? survey->listings : NULL, fd, listing);

    *fd = open_node(node, O_PATH);
    if (*fd < 0)
        return errno == ENOENT;
    for (size_t i = 0; i < names.count; i++)
        if (!add_entry(listing, *fd, names.items[i], DT_UNKNOWN))
            return false;
    return true;
}

/* Whether the user could not open it even by changing its mode, so that it needs no cover. */
static bool is_closed_anyway(const struct node *node)
{
    struct stat status;
    return node->outer == ACCESS_READ && node->type != DT_LNK &&
           fstatat(node->parent, node->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_uid != geteuid() && faccessat(node->parent, node->name, R_OK, 0) < 0 &&
           faccessat(node->parent, node->name, X_OK, 0) < 0;
}

/* A connection of the wrong type tells a socket in use from a stale one, and disturbs neither. */
static bool is_listening(const struct node *node)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    CLEANUP(fd_close) int file = openat(node->parent, node->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(fd_close) int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    return connect(probe, (struct sockaddr *)&address, sizeof(address)) == 0 ||
           errno != ECONNREFUSED;
}

static bool holds_private_place(const struct survey *survey, const char *path)
{
    for (size_t i = 0; survey->private_places && i < survey->private_places->count; i++)
        if (path_below(path, survey->private_places->items[i]))
            return true;
    return false;
}

/* A deny that is part-way through its pattern here, and not just anywhere. */
static bool is_on_the_way_to_deny(const struct cursor *cursor)
{
    for (size_t i = 0; i < cursor->thread_count; i++)
        if (thread_denies(&cursor->threads[i]) && !cursor->threads[i].floating)
            return true;
    return false;
}

static void carry(struct survey *survey, const struct path_rule *rule, const char *target,
                  const char *rest)
{
    CLEANUP(string_free) char *pattern = path_join(target, rest);
    if (rule->hops < MAX_LINK_HOPS)
        path_rules_add(&survey->carried,
                       (struct path_rule){rule->role, pattern, 0, rule->hops + 1});
}

/* A deny holds under either spelling, so one that meets a link goes on at its target. */
static void carry_denies(struct survey *survey, const struct node *node)
{
    const struct cursor *cursor = node->cursor;
    char text[PATH_MAX] = {0};
    if (!(cursor->read_denial || cursor->write_denial || is_on_the_way_to_deny(cursor)) ||
        readlinkat(node->parent, node->name, text, sizeof(text) - 1) < 0)
        return;

    CLEANUP(string_free) char *directory = path_parent(node->path);
    CLEANUP(string_free) char *joined = text[0] == '/' ? xstrdup(text) : path_join(directory, text);
    /* A ".." after a name is the kernel's to resolve. Otherwise each link is met in its turn. */
    const char *names = text;
    while (text_starts_with(names, "../"))
        names += strlen("../");
    CLEANUP(string_free) char *real = strstr(names, "/..") ? realpath(joined, NULL) : NULL;
    CLEANUP(string_free) char *normal = path_normalize(real ? real : joined);
    CLEANUP(string_free) char *target = glob_escape(normal);

    if (cursor->read_denial)
        carry(survey, cursor->read_denial, target, "");
    if (cursor->write_denial)
        carry(survey, cursor->write_denial, target, "");
    for (size_t i = 0; i < cursor->thread_count; i++)
        if (thread_denies(&cursor->threads[i]) && !cursor->threads[i].floating)
            carry(survey, cursor->threads[i].rule, target, cursor->threads[i].rest);
}

/* Gives the node `access`. True if that takes away from what surrounds it. */
static bool set_access(struct survey *survey, const struct node *node, enum access access,
                       bool by_deny)
{
    static const enum mount_kind kinds[] = {MOUNT_HIDE, MOUNT_READ, MOUNT_WRITE};
    if (access == ACCESS_NONE)
        strings_add(&survey->unreadable, node->path);
    if (access == node->outer || (access == ACCESS_NONE && is_closed_anyway(node)))
        return false;
    manifest_add(&survey->found, kinds[access], node->path, NULL);
    if (node->outer == ACCESS_WRITE && by_deny && !node->cursor->reserved)
        strings_add(&survey->denied, node->path);
    return access < node->outer;
}

static bool visit_link(struct survey *survey, const struct node *node)
{
    carry_denies(survey, node);
    enum access access = cursor_access(node->cursor);
    /* A link opens nothing by itself: inside, it leads only to what is mounted at its target. */
    if (node->outer == ACCESS_NONE && (access > ACCESS_NONE || cursor_may_rise(node->cursor))) {
        manifest_copy_link(&survey->found, node->path);
        return false;
    }
    if (access == ACCESS_WRITE && is_on_the_way_to_deny(node->cursor))
        access = ACCESS_READ;
    return access <= node->outer && set_access(survey, node, access, true);
}

/* A socket is a host service, not a file: only a write allow that names it alone reaches it. */
static bool visit_socket(struct survey *survey, const struct node *node, bool named)
{
    enum access access = cursor_access(node->cursor);
    if (access == ACCESS_WRITE && named)
        manifest_add(&survey->found, MOUNT_SHARED, node->path, NULL);
    else if (node->outer > ACCESS_NONE && (access == ACCESS_NONE || is_listening(node)))
        manifest_add(&survey->found, MOUNT_HIDE, node->path, NULL);
    return false;
}

static bool visit_directory(struct survey *survey, const struct node *node);

static bool visit_entries(struct survey *survey, const struct node *directory, int fd,
                          struct span listing, enum access mounted)
{
    if (listing.len == 0)
        return false;
    bool narrowed = false;
    CLEANUP(cursor_done) struct cursor cursor = {0};
    CLEANUP(buf_done) struct buf path = {0};
    buf_printf(&path, "%s%s", directory->path, directory->path[1] ? "/" : "");
    size_t prefix_len = path.len;

    for (struct span entry; span_next(&listing, '\0', &entry);) {
        const char *name = entry.data + 1;
        unsigned char type = (unsigned char)entry.data[0];
        buf_truncate(&path, prefix_len);
        buf_add_text(&path, name);
        cursor_step(directory->cursor, name, &cursor);
        struct node node = {fd, name, path.data, type, &cursor, mounted, directory->depth + 1};
        if (type == DT_DIR)
            narrowed |= visit_directory(survey, &node);
        else if (type == DT_LNK)
            narrowed |= visit_link(survey, &node);
        else if (type == DT_SOCK)
            narrowed |=
                visit_socket(survey, &node, cursor_access(directory->cursor) < ACCESS_WRITE);
        else
            narrowed |= set_access(survey, &node, cursor_access(&cursor), true);
    }
    return narrowed;
}

static bool visit_directory(struct survey *survey, const struct node *node)
{
    enum access access = cursor_access(node->cursor);
    bool framed = access == ACCESS_NONE
                      ? cursor_may_rise(node->cursor)
                      : strcmp(node->path, "/") == 0 || strcmp(node->path, "/run") == 0 ||
                            (access == ACCESS_READ && node->outer == ACCESS_NONE &&
                             holds_private_place(survey, node->path));

    CLEANUP(fd_close) int fd = -1;
    CLEANUP(buf_done) struct buf listing = {0};
    bool everything = framed && (access > ACCESS_NONE || survey->lists_frames);
    /* What cannot be looked into may hold something denied. */
    if (!look_inside(survey, node, everything, &fd, &listing)) {
        strings_add(&survey->closed, node->path);
        return set_access(survey, node, ACCESS_NONE, is_on_the_way_to_deny(node->cursor));
    }

    bool narrowed = !framed && set_access(survey, node, access, true);
    narrowed |= visit_entries(survey, node, fd, buf_span(&listing), framed ? ACCESS_NONE : access);

    /* Renamed, a directory would take what is hidden in it out from under its rule. */
    if (narrowed && node->outer == ACCESS_WRITE && access == ACCESS_WRITE)
        manifest_add(&survey->found, MOUNT_PIN, node->path, NULL);
    return narrowed;
}

void survey_walk(struct survey *survey, const struct path_rules *rules, const char *path)
{
    CLEANUP(cursor_done) struct cursor cursor = {0};
    if (survey->listings)
        listings_suit(survey->listings, rules);
    cursor_start(rules, path, &cursor);
    visit_directory(survey, &(struct node){AT_FDCWD, path, path, DT_DIR, &cursor, ACCESS_NONE, 0});
}

bool survey_teach(const struct survey *survey, struct path_rules *rules)
{
    bool news = false;
    for (size_t i = 0; i < survey->carried.count; i++)
        news |= path_rules_add(rules, survey->carried.items[i]);
    return news;
}

void survey_done(struct survey *survey)
{
    manifest_done(&survey->found);
    strings_done(&survey->unreadable);
    strings_done(&survey->denied);
    strings_done(&survey->closed);
    path_rules_done(&survey->carried);
}
