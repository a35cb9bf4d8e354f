#include "policy/rules/repos.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

const char *repos_key(const struct repos *repos)
{
    return repos->only ? "repo" : "except_repo";
}

static bool has(const json_t *rule, const char *key)
{
    const json_t *member = json_object_get(rule, key);
    return member && !json_is_null(member);
}

static int check_path(const char *key, const char *path, struct error *err)
{
    if (path[0] != '/' || strlen(path) >= PATH_MAX || strchr(path, '*'))
        return error_set(err, ERR_USAGE,
                         "\"%s\" takes the absolute path of a repository's main checkout, with no "
                         "~ or *, and not \"%.200s\"",
                         key, path);
    return 0;
}

int repos_from_json(const json_t *rule, struct repos *out, struct error *err)
{
    out->only = has(rule, "repo");
    const char *key = repos_key(out);
    if (out->only && has(rule, "except_repo")) {
        error_format(err, ERR_USAGE, "give \"repo\" or \"except_repo\", not both");
        return json_blame(err, rule, "except_repo");
    }
    CLEANUP(strings_done) struct strings written = {0};
    if (json_get_strings(rule, key, OPTIONAL, &written, err) < 0)
        return -1;
    if (out->only && written.count == 0) {
        error_format(err, ERR_USAGE, "\"repo\" is an empty list");
        return json_blame(err, rule, key);
    }
    strings_trim(&written);
    for (size_t i = 0; i < written.count; i++) {
        if (check_path(key, written.items[i], err) < 0)
            return json_blame_string(err, rule, key, i);
        strings_adopt(&out->paths, path_normalize(written.items[i]));
    }
    strings_sort_unique(&out->paths);
    return 0;
}

enum truth repos_test(const struct repos *repos, const char *repo)
{
    if (!repos || repos->paths.count == 0)
        return TRUTH_TRUE;
    if (!repo)
        return TRUTH_UNKNOWN;
    return strings_sorted_contain(&repos->paths, repo) == repos->only ? TRUTH_TRUE : TRUTH_FALSE;
}

static bool all_test(const struct repos *repos, const struct strings *paths, enum truth truth)
{
    for (size_t i = 0; i < paths->count; i++)
        if (repos_test(repos, paths->items[i]) != truth)
            return false;
    return true;
}

bool repos_contain(const struct repos *outer, const struct repos *inner)
{
    if (!outer || !inner)
        return !outer;
    if (inner->only)
        return all_test(outer, &inner->paths, TRUTH_TRUE);
    return !outer->only && all_test(inner, &outer->paths, TRUTH_FALSE);
}

bool repos_without(const struct repos *repos, const char *repo, struct repos *out)
{
    out->only = repos->only;
    for (size_t i = 0; i < repos->paths.count; i++)
        if (strcmp(repos->paths.items[i], repo) != 0)
            strings_add(&out->paths, repos->paths.items[i]);
    if (!out->only)
        strings_add(&out->paths, repo);
    strings_sort_unique(&out->paths);
    return out->paths.count > 0;
}

void repos_done(struct repos *repos)
{
    strings_done(&repos->paths);
    repos->only = false;
}
