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
#include "policy/pattern/glob.h"

/* As many as the kernel follows. */
#define MAX_LINK_HOPS 40

/* One file, as the walk meets it. */
struct walked_file {
    int parent;
    const char *name;
    const char *path;
    unsigned char type; /* DT_DIR and so on */
    const struct cursor *cursor;
    enum access outer; /* what the enclosing mount gives it */
    bool in_frozen;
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

static int open_node(const struct walked_file *node, int flags)
{
    return openat(node->parent, node->name, flags | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* `listings` may be NULL. */
static bool list_everything(const struct walked_file *node, struct listings *listings, int *fd,
                            struct buf *listing)
{
    /* Among obeyed files, a dependency folder of any name has other rights than its parent. */
    if (listings && listings_recall(listings, node->parent, node->name, node->path,
                                    !node->cursor->obeyed, listing))
        return listing->len == 0 || (*fd = open_node(node, O_PATH)) >= 0;
    *fd = open_node(node, O_RDONLY);
    if (*fd < 0)
        return errno == ENOENT;
    if (faccessat(*fd, ".", X_OK, 0) < 0 || !list_all(*fd, listing))
        return false;
    if (listings)
        listings_keep(listings, *fd, node->path, buf_span(listing));
    return true;
}

/* Whether a plain file here has its directory's access, unless "**" leads to its name. */
static bool is_uniform(const struct cursor *cursor)
{
    return cursor->floats && !cursor->personal_read && !cursor->personal_write &&
           cursor_access(cursor) > ACCESS_NONE;
}

/* Like cursor_names, for the denies that name this directory and do not just float through it. */
static bool anchored_names(const struct cursor *cursor, struct strings *names)
{
    if (cursor->read_denial || cursor->reserved)
        return true;
    for (size_t i = 0; i < cursor->thread_count; i++) {
        const struct thread *thread = &cursor->threads[i];
        struct span segment = {thread->rest, thread->segment_len};
        if (thread->floating || !thread_denies(thread))
            continue;
        if (!glob_is_literal(segment))
            return false;
        strings_adopt(names, glob_unescape(segment));
    }
    strings_sort_unique(names);
    return true;
}

/* Opens the directory and lists what needs a look. False if that cannot be known. */
static bool look_inside(const struct tree_walk *walk, const struct walked_file *node,
                        bool everything, int *fd, struct buf *listing)
{
    CLEANUP(strings_done) struct strings names = {0};
    bool may_recall = !everything && is_uniform(node->cursor);
    /* A link among obeyed files makes its target obeyed. */
    const struct path_rule *obeyed = node->cursor->obeyed;
    if (walk->depth && node->depth >= walk->depth)
        everything = !anchored_names(node->cursor, &names);
    else
        everything = everything || (obeyed && !obeyed->why && cursor_access(node->cursor)) ||
                     !cursor_names(node->cursor, &names);
    bool is_watched = may_recall && walk->outline && outline_covers(walk->outline, node->path);
    /* The root's own mode is not watched, and list_everything says why obeyed files differ. */
    if (everything && is_watched && node->depth > 0 && !obeyed) {
        strings_done(&names);
        outline_list(walk->outline, node->path, &names);
        everything = false;
    }
    if (!everything && names.count == 0)
        return true;
    if (node->depth > TREE_WALK_MAX_DEPTH || strlen(node->path) + NAME_MAX >= PATH_MAX - 1)
        return false;
    if (everything)
        return list_everything(node, may_recall && !is_watched ? walk->listings : NULL, fd,
                               listing);

    *fd = open_node(node, O_PATH);
    if (*fd < 0)
        return errno == ENOENT;
    for (size_t i = 0; i < names.count; i++)
        if (!add_entry(listing, *fd, names.items[i], DT_UNKNOWN))
            return false;
    return true;
}

static bool is_closed_anyway(const struct walked_file *node)
{
    return node->outer == ACCESS_READ && node->type != DT_LNK &&
           tree_walk_needs_no_cover(node->parent, node->name);
}

/* A connection of the wrong type tells a socket in use from a stale one, and disturbs neither. */
static bool is_listening(const struct walked_file *node)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    CLEANUP(fd_close) int file = openat(node->parent, node->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(fd_close) int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    return connect(probe, (struct sockaddr *)&address, sizeof(address)) == 0 ||
           errno != ECONNREFUSED;
}

static bool holds_private_place(const struct tree_walk *walk, const char *path)
{
    for (size_t i = 0; walk->private_places && i < walk->private_places->count; i++)
        if (path_below(path, walk->private_places->items[i]))
            return true;
    return false;
}

static void carry(struct tree_walk *walk, const struct path_rule *rule, const char *target,
                  const char *rest)
{
    CLEANUP(string_free) char *pattern = path_join(target, rest);
    if (rule && rule->hops < MAX_LINK_HOPS)
        path_rules_add(&walk->carried,
                       (struct path_rule){rule->role, .pattern = pattern, 0, rule->hops + 1,
                                          rule->kind, .blanks = rule->blanks});
}

/* A deny holds under either spelling, so one that meets a link goes on at its target. */
static void carry_denies(struct tree_walk *walk, const struct walked_file *node)
{
    const struct cursor *cursor = node->cursor;
    char text[PATH_MAX] = {0};
    const struct path_rule *denials[] = {cursor->read_denial,   cursor->write_denial,
                                         cursor->personal_read, cursor->personal_write,
                                         cursor->obeyed,        cursor->hooks};
    bool is_denied = cursor_nears_deny(cursor);
    for (size_t i = 0; i < COUNT(denials); i++)
        is_denied |= denials[i] != NULL;
    if (!is_denied || readlinkat(node->parent, node->name, text, sizeof(text) - 1) < 0)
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

    for (size_t i = 0; i < COUNT(denials); i++)
        if (denials[i] != cursor->obeyed || !path_below(normal, node->path))
            carry(walk, denials[i], target, "");
    for (size_t i = 0; i < cursor->thread_count; i++) {
        CLEANUP(strings_done) struct strings rests = {0};
        if (thread_denies(&cursor->threads[i]) && !cursor->threads[i].floating)
            thread_list_rests(&cursor->threads[i], &rests);
        for (size_t j = 0; j < rests.count; j++)
            carry(walk, cursor->threads[i].rule, target, rests.items[j]);
    }
}

static bool is_frozen(const struct cursor *cursor)
{
    return cursor_obeyed(cursor) || (cursor->write_denial && !cursor->write_denial->asks);
}

/* The access that the node's mount must give. */
static enum access access_for(const struct tree_walk *walk, const struct cursor *cursor)
{
    enum access access = cursor_access(cursor);
    if (access == ACCESS_NONE)
        return ACCESS_NONE;
    if (walk->guarded || (walk->may_ask && cursor->write_denial && !is_frozen(cursor)))
        return ACCESS_WRITE;
    return cursor_obeyed(cursor) ? ACCESS_READ : access;
}

/* Gives the node `access`. True if that takes away from what surrounds it. */
static bool set_access(struct tree_walk *walk, const struct walked_file *node, enum access access)
{
    static const enum mount_kind kinds[] = {MOUNT_HIDE, MOUNT_READ, MOUNT_WRITE};
    const struct cursor *cursor = node->cursor;
    if (access == ACCESS_NONE)
        strings_add(&walk->unreadable, node->path);
    else if (is_frozen(cursor) && !node->in_frozen)
        strings_add(&walk->frozen, node->path);
    if (access == node->outer || (access == ACCESS_NONE && is_closed_anyway(node)))
        return false;

    if (cursor->read_denial && cursor->read_denial->blanks && walk->blank && node->type == DT_REG)
        manifest_add(&walk->found, MOUNT_READ, node->path, walk->blank);
    else
        manifest_add(&walk->found, kinds[access], node->path, NULL);
    return access < node->outer;
}

static bool visit_link(struct tree_walk *walk, const struct walked_file *node)
{
    carry_denies(walk, node);
    enum access access = access_for(walk, node->cursor);

    /* A link opens nothing by itself: inside, it leads only to what is mounted at its target. */
    if (node->outer == ACCESS_NONE && (access > ACCESS_NONE || cursor_may_rise(node->cursor))) {
        manifest_copy_link(&walk->found, node->path);
        return false;
    }
    /* Its target is covered, and the guard keeps it in place. */
    if (access == ACCESS_NONE && walk->guarded) {
        strings_add(&walk->unreadable, node->path);
        return false;
    }
    if (access == ACCESS_WRITE && !walk->guarded && cursor_nears_deny(node->cursor))
        access = ACCESS_READ;
    return access <= node->outer && set_access(walk, node, access);
}

/* A socket is a host service, not a file: only a write allow that names it alone reaches it. */
static bool visit_socket(struct tree_walk *walk, const struct walked_file *node, bool named)
{
    enum access access = cursor_access(node->cursor);
    if (access == ACCESS_WRITE && named)
        manifest_add(&walk->found, MOUNT_SHARED, node->path, NULL);
    else if (node->outer > ACCESS_NONE && (access == ACCESS_NONE || is_listening(node)))
        manifest_add(&walk->found, MOUNT_HIDE, node->path, NULL);
    return false;
}

/* For an entry of `directory`, in a walk that only looks for links. */
static bool may_lead_to_link(const struct tree_walk *walk, const struct walked_file *directory,
                             const char *name, unsigned char type)
{
    return type == DT_LNK || (type == DT_DIR && (directory->depth + 1 < walk->depth ||
                                                 cursor_expects(directory->cursor, name)));
}

static bool visit_directory(struct tree_walk *walk, const struct walked_file *node);

static bool visit_entries(struct tree_walk *walk, const struct walked_file *directory, int fd,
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
        if (walk->depth && !may_lead_to_link(walk, directory, name, type))
            continue;
        buf_truncate(&path, prefix_len);
        buf_add_text(&path, name);
        cursor_step(directory->cursor, name, &cursor);
        if (type == DT_DIR && walk->facts->hints_at_dependency(name) &&
            walk->facts->in_dependency(walk->facts->context, path.data))
            cursor_spare(&cursor);
        cursor_settle(&cursor, walk->facts, path.data);
        struct walked_file node = {fd,
                                   name,
                                   path.data,
                                   type,
                                   &cursor,
                                   mounted,
                                   is_frozen(directory->cursor),
                                   directory->depth + 1};
        if (type == DT_DIR)
            narrowed |= visit_directory(walk, &node);
        else if (type == DT_LNK)
            narrowed |= visit_link(walk, &node);
        else if (type == DT_SOCK)
            narrowed |= visit_socket(walk, &node, cursor_access(directory->cursor) < ACCESS_WRITE);
        else
            narrowed |= set_access(walk, &node, access_for(walk, &cursor));
    }
    return narrowed;
}

static bool visit_directory(struct tree_walk *walk, const struct walked_file *node)
{
    enum access access = access_for(walk, node->cursor);
    bool framed = access == ACCESS_NONE
                      ? cursor_may_rise(node->cursor)
                      : strcmp(node->path, "/") == 0 || strcmp(node->path, "/run") == 0 ||
                            (access == ACCESS_READ && node->outer == ACCESS_NONE &&
                             holds_private_place(walk, node->path));

    CLEANUP(fd_close) int fd = -1;
    CLEANUP(buf_done) struct buf listing = {0};
    bool everything = framed && (access > ACCESS_NONE || walk->lists_frames);
    /* What cannot be looked into may hold something denied. */
    if (!look_inside(walk, node, everything, &fd, &listing))
        return set_access(walk, node, ACCESS_NONE);

    bool narrowed = !framed && set_access(walk, node, access);
    narrowed |= visit_entries(walk, node, fd, buf_span(&listing), framed ? ACCESS_NONE : access);

    /* Renamed, a directory would take what is hidden in it out from under its rule. */
    if (narrowed && node->outer == ACCESS_WRITE && access == ACCESS_WRITE && !walk->guarded)
        manifest_add(&walk->found, MOUNT_PIN, node->path, NULL);
    return narrowed;
}

bool tree_walk_from(struct tree_walk *walk, struct path_judge *judge, const char *path)
{
    CLEANUP(cursor_done) struct cursor cursor = {0};
    if (walk->listings)
        listings_suit(walk->listings, &judge->rules);
    if (walk->outline && !outline_suits(walk->outline, &judge->rules))
        walk->outline = NULL;
    walk->facts = &judge->bounds.facts;
    cursor_copy(path_judge_look(judge, path), &cursor);
    visit_directory(walk, &(struct walked_file){AT_FDCWD, path, path, DT_DIR, &cursor, .depth = 0});
    return path_judge_learn(judge, &walk->carried);
}

void tree_walk_done(struct tree_walk *walk)
{
    manifest_done(&walk->found);
    strings_done(&walk->unreadable);
    strings_done(&walk->frozen);
    path_rules_done(&walk->carried);
}

bool tree_walk_needs_no_cover(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid != geteuid() &&
           faccessat(parent, name, R_OK, 0) < 0 && faccessat(parent, name, X_OK, 0) < 0;
}
