#include "git/repo/ownership.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/checkout.h"
#include "git/repo/git.h"
#include "git/repo/optional.h"

static bool is_own(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

/* Git checks the owner only of a repository that it has to find; our other calls name theirs. */
static bool git_takes(const char *root, const char *admin)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings distrusted = {0};
    CLEANUP(git_done) struct git git = {0};
    strings_add(&distrusted, root);
    if (git_init(&git, &distrusted, "/tmp", &ignored) < 0)
        return false;
    git_use_user_config(&git);
    if (getenv("SUDO_UID"))
        manifest_set_variable(&git.manifest, "SUDO_UID", getenv("SUDO_UID"));
    CLEANUP(string_free) char *real = checkout_resolve("/", admin);
    CLEANUP(string_free) char *found = NULL;
    return git_ask(&git, GIT_ARGS("-C", root, "rev-parse", "--absolute-git-dir"), &found,
                   &ignored) == 0 &&
           optional_equal(found, real);
}

int ownership_require(const char *root, const char *admin, struct error *err)
{
    CLEANUP(string_free) char *entry = path_join(root, ".git");
    bool owned = is_own(root) && is_own(admin) &&
                 (optional_equal(admin, root) || optional_equal(admin, entry) || is_own(entry));
    if (owned || git_takes(root, admin))
        return 0;
    CLEANUP(buf_done) struct buf quoted = {0};
    text_shell_quote(&quoted, root);
    return error_set(err, ERR_DENIED,
                     "the repository at %s belongs to another user\n"
                     "  if you trust it: git config --global --add safe.directory %s",
                     root, buf_text(&quoted));
}

int ownership_require_unsquatted(const char *path, struct error *err)
{
    CLEANUP(string_free) char *parent = path_parent(path);
    struct stat status;
    if (is_own(path) || (stat(parent, &status) == 0 && !(status.st_mode & S_IWOTH)))
        return 0;
    return error_set(err, ERR_DENIED,
                     "%s belongs to another user; move the repository to a directory of your own",
                     path);
}
