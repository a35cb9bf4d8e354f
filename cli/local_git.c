#include "cli/local_git.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/repository.h"

static void distrust_repository(const char *here, struct strings *out)
{
    struct error ignored;
    CLEANUP(string_free) char *repo = NULL;
    if (repository_find(here, &repo, &ignored) < 0)
        return;
    CLEANUP(string_free) char *marker = path_join(repo, ".git");
    if (access(marker, F_OK) < 0)
        return;
    strings_add(out, repo);
    strings_adopt(out, xasprintf("%s.worktrees", repo));
}

int local_git_run(const char *directory, const char *const arguments[], struct buf *output,
                  struct error *err)
{
    CLEANUP(string_free) char *here = NULL;
    if (file_real_path(directory, &here, err) < 0)
        return -1;
    CLEANUP(strings_done) struct strings distrusted = {0};
    CLEANUP(git_done) struct git git = {0};
    distrust_repository(here, &distrusted);
    if (git_init(&git, &distrusted, "/tmp", err) < 0)
        return -1;

    free(git.manifest.directory);
    git.manifest.directory = TAKE(here);
    /* For the user's safe.directory. */
    for (const char *const *name = GIT_ARGS("HOME", "XDG_CONFIG_HOME"); *name; name++)
        if (getenv(*name))
            manifest_set_variable(&git.manifest, *name, getenv(*name));
    return git_run(&git, arguments, (struct git_io){.output = output}, err);
}
