#include "cli/hook/search.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/tree_walk.h"
#include "executor/paths/path_answer.h"
#include "policy/pattern/name.h"

static bool has_ending(const char *name, struct span ending)
{
    size_t len = strlen(name);
    return len >= ending.len && strncasecmp(name + len - ending.len, ending.data, ending.len) == 0;
}

/* Understands a glob that ends in "*.c" or "*.{c,h}". Any other may select any name. */
static bool ending_leaves_out(const char *filter, const char *name)
{
    const char *last = path_name(filter);
    if (!text_starts_with(last, "*.") ||
        strspn(filter, NAME_ALNUM "._-*/") < (size_t)(last - filter))
        return false;
    filter = last;
    filter += strlen("*.");
    bool is_list = filter[0] == '{';
    struct span endings = {filter + is_list,
                           strspn(filter + is_list, is_list ? NAME_ALNUM "," : NAME_ALNUM)};
    if (endings.len == 0 || strcmp(endings.data + endings.len, is_list ? "}" : "") != 0)
        return false;
    for (struct span ending; span_next(&endings, ',', &ending);)
        if (has_ending(name, ending))
            return false;
    return !text_ends_with(name, ".");
}

/* Whether the glob starts with a directory that is not on the way to `path`. */
static bool start_leaves_out(const char *filter, const char *path)
{
    size_t len = strspn(filter, NAME_ALNUM "_-");
    CLEANUP(string_free) char *start = xasprintf("/%.*s", (int)len, filter);
    return len > 0 && filter[len] == '/' && !strpbrk(filter, " \t\n,") && !strcasestr(path, start);
}

static bool is_passed_over(const char *path, const char *filter)
{
    /* Searches follow no link, and each tool keeps out of git's directory by itself. */
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISLNK(status.st_mode) || strcmp(path_name(path), ".git") == 0)
        return true;
    return filter && !S_ISDIR(status.st_mode) &&
           (ending_leaves_out(filter, path_name(path)) || start_leaves_out(filter, path));
}

void search_find_unreadable(struct path_judge *judge, const char *directory, const char *filter,
                            struct strings *out)
{
    CLEANUP(tree_walk_done) struct tree_walk walk = {0};
    while (tree_walk_from(&walk, judge, directory))
        tree_walk_done(&walk);
    char *config = path_answer_hidden_config(judge, directory);
    if (config)
        strings_adopt(&walk.unreadable, config);

    for (size_t i = 0; i < walk.unreadable.count; i++)
        if (!is_passed_over(walk.unreadable.items[i], filter))
            strings_add(out, walk.unreadable.items[i]);
}

void search_name_globs(const struct strings *paths, struct strings *out)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct buf glob = {0};
        for (const char *at = path_name(paths->items[i]); *at; at++)
            if (strchr(NAME_ALNUM "._-", *at))
                buf_add_char(&glob, *at);
            else if (!text_ends_with(buf_text(&glob), "*"))
                buf_add_char(&glob, '*');
        strings_adopt(out, buf_take(&glob));
    }
    strings_sort_unique(out);
}
