#include "cli/undo/choice.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/repository.h"

#define MAX_NAMED 5

const struct flag choice_flags[] = {
    {"--worktree", FLAG_TEXT, "NAME", "default: the worktree of the current directory"},
    {"--repo", FLAG_TEXT, "DIR", "default: the repository of the current directory"},
    {0},
};

int choice_root(const struct arguments *arguments, char **out, struct error *err)
{
    const char *name = arguments_text(arguments, "--worktree");
    const char *directory = arguments_text(arguments, "--repo");
    directory = directory ? directory : ".";
    CLEANUP(string_free) char *repo = NULL;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (repository_find(directory, &repo, err) < 0 || checkouts_read(repo, &all, err) < 0)
        return -1;
    const struct checkout *found = name ? checkouts_find(&all, name) : NULL;
    if (!name && repository_checkout_at(&all, directory, &found, err) < 0)
        return -1;
    CLEANUP(string_free) char *siblings = xconcat(repo, CHECKOUT_SUFFIX);
    CLEANUP(string_free) char *real = checkout_resolve("/", siblings);
    *out = found ? xstrdup(found->root) : path_join(real, name);
    return 0;
}

static int directory_of(const struct arguments *arguments, const char *writ_home, char **out,
                        struct error *err)
{
    CLEANUP(string_free) char *root = NULL;
    if (choice_root(arguments, &root, err) < 0)
        return -1;
    *out = undo_sets_directory(writ_home, root);
    return 0;
}

int choice_undo_sets(const struct arguments *arguments, const char *writ_home,
                     struct undo_sets *out, struct error *err)
{
    CLEANUP(string_free) char *directory = NULL;
    if (directory_of(arguments, writ_home, &directory, err) < 0)
        return -1;
    undo_sets_read(directory, out);
    return 0;
}

static int list_directories(const struct arguments *arguments, const char *writ_home,
                            struct strings *out, struct error *err)
{
    if (!arguments_have(arguments, "--worktree"))
        return undo_sets_list_directories(writ_home, out, err);
    char *directory = NULL;
    if (directory_of(arguments, writ_home, &directory, err) < 0)
        return -1;
    strings_adopt(out, directory);
    return 0;
}

int choice_named(const struct arguments *arguments, const char *writ_home, const char *prefix,
                 struct stored_set *out, struct error *err)
{
    CLEANUP(strings_done) struct strings directories = {0};
    CLEANUP(strings_done) struct strings matches = {0};
    if (!prefix[0])
        return error_set(err, ERR_USAGE, "RUN is empty\n  see: writ undo --list");
    if (list_directories(arguments, writ_home, &directories, err) < 0)
        return -1;
    for (size_t i = 0; i < directories.count; i++) {
        CLEANUP(strings_done) struct strings names = {0};
        if (directory_list(directories.items[i], &names, err) < 0)
            return -1;
        for (size_t j = 0; j < names.count; j++) {
            CLEANUP(string_free) char *path = path_join(directories.items[i], names.items[j]);
            CLEANUP(stored_set_done) struct stored_set stored = {0};
            if (!text_starts_with(names.items[j], prefix) || !stored_set_read(path, &stored))
                continue;
            strings_add(&matches, names.items[j]);
            if (matches.count == 1)
                *out = stored_set_take(&stored);
        }
    }
    if (matches.count == 1)
        return 0;
    if (matches.count == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "nothing is kept for \"%s\": it took nothing away, or its files have "
                         "expired\n  see: writ undo --list",
                         prefix);
    stored_set_done(out);
    CLEANUP(buf_done) struct buf names = {0};
    strings_summarize(&matches, MAX_NAMED, &names);
    return error_set(err, ERR_USAGE, "\"%s\" could be %s", prefix, buf_text(&names));
}

int choice_latest(const struct arguments *arguments, const char *writ_home, struct stored_set *out,
                  struct error *err)
{
    CLEANUP(undo_sets_done) struct undo_sets undo_sets = {0};
    if (choice_undo_sets(arguments, writ_home, &undo_sets, err) < 0)
        return -1;
    struct stored_set *chosen = NULL;
    const char *undone = NULL;
    for (size_t i = 0; i < undo_sets.count && !undone; i++) {
        struct stored_set *each = &undo_sets.items[i];
        if (text_starts_with(path_name(each->path), CHOICE_UNDO_KIND "-"))
            continue;
        if (stored_set_is_undone(each))
            undone = path_name(each->path);
        else if (!chosen || (!stored_set_is_precious(chosen) && stored_set_is_precious(each)))
            chosen = each;
    }
    if (!chosen && undone)
        return error_set(err, ERR_NOT_FOUND,
                         "%s has been undone already, and nothing is newer\n  to go further back, "
                         "or to reverse an undo, name one from: writ undo --list",
                         undone);
    if (!chosen)
        return error_set(err, ERR_NOT_FOUND,
                         "no run has kept anything in this worktree\n  for another, name its run "
                         "or pass --worktree");
    if (stored_set_is_open(chosen))
        return error_set(err, ERR_CONFLICT,
                         "the latest run, %s, is still live\n  end it first, or undo all that it "
                         "has done so far: writ undo %s",
                         path_name(chosen->path), path_name(chosen->path));
    *out = stored_set_take(chosen);
    return 0;
}
