#include "executor/workspace/inherit/offers.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/workspace/inherit/tree_copy.h"
#include "git/repo/checkout.h"
#include "git/repo/stamp.h"
#include "jail/shared/mount_api.h"
#include "policy/pattern/glob.h"
#include "policy/rules/preset.h"

/* Installs and version managers put these among the project's own files, and need them. */
static const char *const installed_names[] = {"*.egg-info",    "_version.py", "*.cpython-*.so",
                                              "*.abi3.so",     ".pnp.*",      ".python-version",
                                              ".tool-versions"};
static const char *const installed_folders[] = {".yarn/cache", ".yarn/unplugged",
                                                ".yarn/install-state.gz"};
static const char *const manifest_names[] = {"package.json",  "pyproject.toml", "requirements.txt",
                                             "composer.json", "go.mod",         "Gemfile"};

struct offer_walk {
    const struct offer_search *search;
    struct offers *out;
    struct ignore ignore;
    struct ignore include; /* with no `outer`, there is no such file */
    int checkout;
    int root;
    unsigned depth;
};

static bool matches_any(const char *const patterns[], size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (glob_path_matches(span_of(patterns[i]), span_of(path)))
            return true;
    return false;
}

static bool has(int top, const char *directory, const char *name)
{
    struct stat status;
    CLEANUP(string_free) char *path = path_join(directory, name);
    return fstatat(top, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool offers_withhold(void *context, const char *path)
{
    struct origins *origins = context;
    if (strcmp(path_name(path), ".git") != 0 && !preset_is_secret_name(path) &&
        !glob_segment_matches(span_of(MOVED_ASIDE), span_of(path_name(path))))
        return false;
    CLEANUP(string_free) char *absolute = path_join(origins->bounds.root, path);
    return !origins_in_dependency(origins, absolute);
}

static void add(struct offer_walk *walk, const char *path, enum offer_kind kind)
{
    *APPEND(walk->out->items, walk->out->count) = (struct offer){xstrdup(path), kind};
}

/* One with an unusual name is no dependency folder, since a run could have forged its mark. */
static bool add_environment(struct offer_walk *walk, const char *path)
{
    CLEANUP(string_free) char *absolute = path_join(walk->search->checkout, path);
    if (!origins_looks_like_environment(absolute))
        return false;
    add(walk, path, origins_is_named_as_environment(absolute) ? OFFER_PACKAGES : OFFER_INCLUDED);
    return true;
}

static bool add_dependency(struct offer_walk *walk, const char *path, bool is_directory)
{
    struct origins *origins = walk->search->origins;
    CLEANUP(string_free) char *absolute = path_join(origins->bounds.root, path);
    CLEANUP(string_free) char *parent = path_parent(path);
    bool is_shared = project_paths_match(&origins->project.share, path);
    if ((is_directory || is_shared) && origins_in_dependency(origins, absolute)) {
        if (is_shared || has(walk->root, parent, "."))
            add(walk, path, is_shared ? OFFER_SHARED : OFFER_PACKAGES);
        return true;
    }
    if (is_shared && !project_paths_match(&origins->project.share, parent))
        reporter_notice(walk->search->reporter,
                        "%s is not shared, since git does not ignore it; see \"share\" in %s", path,
                        PROJECT_FILE);
    return false;
}

static bool is_wanted(struct offer_walk *walk, const char *path, bool is_directory)
{
    return walk->search->takes_all ||
           matches_any(installed_names, COUNT(installed_names), path_name(path)) ||
           matches_any(installed_folders, COUNT(installed_folders), path) ||
           (walk->include.outer.count > 0 && ignore_matches(&walk->include, path, is_directory));
}

/* A folder that the worktree has already gets what it lacks. */
static bool add_included(struct offer_walk *walk, const char *path, bool is_directory)
{
    const struct offer_search *search = walk->search;
    if (!is_wanted(walk, path, is_directory) ||
        !ignore_matches(&walk->ignore, path, is_directory) ||
        (is_directory && !search->takes_all && has(walk->root, path, ".")))
        return false;
    if (!offers_withhold(search->origins, path))
        add(walk, path, OFFER_INCLUDED);
    else if (!search->only && !search->takes_all)
        reporter_notice(search->reporter,
                        "%s is left out of the worktree, since it is among " SET_SECRET_FILES,
                        path);
    return true;
}

static bool may_hold_offers(struct offer_walk *walk, const char *path)
{
    /* Another repository's, unless it is a submodule that the worktree has too. */
    if (has(walk->checkout, path, ".git") && !has(walk->root, path, ".git"))
        return false;
    bool is_sought = walk->include.outer.count > 0 || walk->search->origins->project.share.count;
    return !ignore_matches(&walk->ignore, path, true) || path_below(".pixi", path) ||
           path_below(".yarn", path) || (is_sought && !has(walk->checkout, path, "CACHEDIR.TAG"));
}

static void visit_directory(struct offer_walk *walk, const char *path);

static void visit(struct offer_walk *walk, const char *path, unsigned char type)
{
    struct stat status;
    if (type == DT_UNKNOWN && fstatat(walk->checkout, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        type = (unsigned char)IFTODT(status.st_mode);
    if ((type != DT_REG && type != DT_DIR && type != DT_LNK) ||
        (type != DT_REG && add_environment(walk, path)) ||
        add_dependency(walk, path, type != DT_REG) || add_included(walk, path, type == DT_DIR))
        return;
    if (type == DT_DIR && !walk->search->only && may_hold_offers(walk, path))
        visit_directory(walk, path);
}

static void visit_directory(struct offer_walk *walk, const char *path)
{
    char self[FD_PATH_BYTES];
    CLEANUP(fd_close) int place = open_without_links(walk->checkout, path);
    CLEANUP(dir_close)
    DIR *directory = fd_is_directory(place) ? opendir(fd_path(place, self)) : NULL;
    if (!directory || walk->depth >= TREE_COPY_MAX_DEPTH)
        return;
    walk->depth++;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, ".git") == 0)
            continue;
        CLEANUP(string_free)
        char *below = strcmp(path, ".") ? path_join(path, name) : xstrdup(name);
        visit(walk, below, entry->d_type);
    }
    walk->depth--;
}

static int find_include_file(const char *checkout, struct ignore *out, struct error *err)
{
    struct stat status;
    CLEANUP(string_free) char *path = path_join(checkout, OFFERS_INCLUDE_FILE);
    CLEANUP(buf_done) struct buf text = {0};
    if (stat(path, &status) < 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_USAGE, "%s is not a regular file", path);
    if (file_read(path, IGNORE_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    if (memchr(buf_text(&text), '\0', text.len))
        return error_set(err, ERR_USAGE, "%s has a NUL byte, as in UTF-16; save it as UTF-8", path);
    if (strchr(buf_text(&text), '\r') && !strchr(buf_text(&text), '\n'))
        return error_set(err, ERR_USAGE, "%s ends its lines with CR alone; save it with LF", path);
    strings_add(&out->outer, path);
    return 0;
}

int offers_find(const struct offer_search *search, struct offers *out, struct error *err)
{
    CLEANUP(fd_close) int checkout = open_without_links(AT_FDCWD, search->checkout);
    CLEANUP(fd_close) int root = open_without_links(AT_FDCWD, search->origins->bounds.root);
    struct offer_walk walk = {search, out, .ignore.root = search->checkout, .checkout = checkout,
                              root};
    if (find_include_file(search->checkout, &walk.include, err) < 0)
        return -1;
    strings_add_all(&walk.ignore.outer, &search->origins->ignore.outer);
    for (size_t i = 0; i < (search->only ? search->only->count : 1); i++)
        visit_directory(&walk, search->only ? search->only->items[i] : ".");
    ignore_done(&walk.ignore);
    ignore_done(&walk.include);
    return 0;
}

void offers_list_places(const struct tracked *index, struct strings *out)
{
    strings_add(out, ".");
    for (size_t i = 0; i < index->count; i++) {
        const char *path = index->paths.data + index->files[i].path;
        const char *name = path_name(path);
        for (size_t j = 0; j < COUNT(manifest_names); j++)
            if (strcmp(name, manifest_names[j]) == 0)
                strings_adopt(out, path_parent(path));
    }
    strings_sort_unique(out);
}

char *offers_stamp_rules(struct origins *origins, const char *checkout)
{
    struct stamp stamp;
    CLEANUP(string_free) char *include = path_join(checkout, OFFERS_INCLUDE_FILE);
    CLEANUP(string_free) char *ignore = path_join(checkout, IGNORE_FILE);
    stamp_start(&stamp);
    stamp_add_file(&stamp, AT_FDCWD, include);
    stamp_add_file(&stamp, AT_FDCWD, ignore);
    stamp_add_list(&stamp, &origins->project.share);
    return stamp_finish(&stamp);
}

char *offers_stamp_directories(const char *checkout, const struct strings *watched)
{
    struct stamp stamp;
    CLEANUP(fd_close) int top = open_without_links(AT_FDCWD, checkout);
    stamp_start(&stamp);
    for (size_t i = 0; i < watched->count; i++)
        stamp_add_file(&stamp, top, watched->items[i]);
    stamp_settle(&stamp);
    return stamp_finish(&stamp);
}

void offers_done(struct offers *offers)
{
    for (size_t i = 0; i < offers->count; i++)
        free(offers->items[i].path);
    free(offers->items);
    *offers = (struct offers){0};
}
