#include "cli/kit/local_git.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "git/repo/repository.h"

static void distrust_repository(const char *here, struct strings *out)
{
    struct error ignored;
    CLEANUP(string_free) char *repo = NULL;
    if (repository_find(here, &repo, &ignored) < 0)
        return;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    if (checkouts_read(repo, &all, &ignored) == 0 && all.items[0].admin)
        checkouts_roots(&all, out);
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
    git_use_user_config(&git);
    return git_run(&git, arguments, (struct git_io){.output = output}, err);
}
