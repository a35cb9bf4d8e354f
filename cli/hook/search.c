#include "cli/hook/search.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "executor/manifest/tree_walk.h"
#include "executor/paths/path_answer.h"
#include "policy/name.h"

static bool has_ending(const char *name, struct span ending)
{
    size_t len = strlen(name);
    return len >= ending.len && strncasecmp(name + len - ending.len, ending.data, ending.len) == 0;
}

/* Understands "*.c" and "*.{c,h}", at any depth or not. Any other glob may select anything. */
static bool filter_leaves_out(const char *filter, const char *name)
{
    if (text_starts_with(filter, "**/"))
        filter += strlen("**/");
    if (!text_starts_with(filter, "*."))
        return false;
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

static bool is_passed_over(const char *path, const char *filter)
{
    /* Searches follow no link, and each tool keeps out of git's directory by itself. */
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISLNK(status.st_mode) || strcmp(path_name(path), ".git") == 0)
        return true;
    return filter && !S_ISDIR(status.st_mode) && filter_leaves_out(filter, path_name(path));
}

int search_judge(struct path_judge *judge, const char *directory, const char *filter,
                 struct error *err)
{
    CLEANUP(tree_walk_done) struct tree_walk walk = {0};
    while (tree_walk_from(&walk, judge, directory))
        tree_walk_done(&walk);
    char *config = path_answer_hidden_config(judge, directory);
    if (config)
        strings_adopt(&walk.unreadable, config);

    for (size_t i = 0; i < walk.unreadable.count; i++)
        if (!is_passed_over(walk.unreadable.items[i], filter))
            return error_set(err, ERR_DENIED,
                             "refused: a search of %s could read %s, which the token may not\n"
                             "  search a narrower directory, give a glob such as *.c, or search "
                             "from the shell",
                             directory, walk.unreadable.items[i]);
    return 0;
}
