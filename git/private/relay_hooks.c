#include "git/private/relay_hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/beneath.h"
#include "git/repo/config.h"

#define DIRECTORY "writ-hooks"
#define SCRIPT DIRECTORY "/relay"
#define INSIDE MANIFEST_RUNTIME "/git/" DIRECTORY

/* It finds Writ's other files from its own path, since a backend may show them all elsewhere. */
static const char script[] =
    "#!/bin/sh\n"
    "# Writ's. It runs the repository's own hook of this name, and tells Writ of commits and "
    "pushes.\n"
    "own=${GIT_DIR:-.git}/hooks\n"
    "# Git need not be asked while the config is as Writ dated it, and there is no global one.\n"
    "[ \"${GIT_DIR:-.git}\" -ef \"${0%/*/*}/dir\" ] && [ \"${0%/*/*}/dir/config\" -ot \"$0\" ] &&\n"
    "    [ -z \"$GIT_CONFIG_GLOBAL\" ] && [ ! -e \"$HOME/.gitconfig\" ] &&\n"
    "    [ ! -e \"${XDG_CONFIG_HOME:-$HOME/.config}/git/config\" ] || {\n"
    "    chosen=$(git config --type=path --get core.hooksPath '!/" DIRECTORY
    "$') && own=$chosen ||\n"
    "        [ -d \"$own\" ] || own=$(git rev-parse --git-common-dir)/hooks\n"
    "}\n"
    "hook=$own/${0##*/}\n"
    "if [ \"${0##*/}\" = pre-push ] && [ \"${GIT_DIR:-.git}\" -ef \"${0%/*/*}/dir\" ]; then\n"
    "    refs=$(cat; echo .)\n"
    "    if [ -f \"$hook\" ] && [ -x \"$hook\" ]; then\n"
    "        printf %s \"${refs%.}\" | \"$hook\" \"$@\" || exit\n"
    "    fi\n"
    "    note=${GIT_DIR:-.git}/" RELAY_HOOKS_PUSHING "\n"
    "    { printf %s \"${refs%.}\" > \"$note.$$\" && mv -f \"$note.$$\" \"$note\"; } 2> /dev/null\n"
    "    exit 0\n"
    "fi\n"
    "if [ \"${0##*/}\" != prepare-commit-msg ]; then\n"
    "    [ -f \"$hook\" ] && [ -x \"$hook\" ] && exec \"$hook\" \"$@\"\n"
    "    exit 0\n"
    "fi\n"
    "if [ -f \"$hook\" ] && [ -x \"$hook\" ]; then \"$hook\" \"$@\" || exit; fi\n"
    "writ=${0%/*/*/*}/bin/writ\n"
    "# A copy of the repository has these hooks too, and is never published.\n"
    "[ \"${GIT_DIR:-.git}\" -ef \"${0%/*/*}/dir\" ] && [ \"$GIT_INDEX_FILE\" ] && [ -x \"$writ\" ] "
    "||\n"
    "    exit 0\n"
    "\"$writ\" commit-check\n"
    "[ $? != 1 ]\n";

static const char *const usual[] = {
    "applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit",   "pre-merge-commit",
    "commit-msg",     "post-commit",    "pre-rebase",      "post-rewrite", "prepare-commit-msg",
    "post-checkout",  "post-merge",     "pre-push",        "pre-auto-gc",  "sendemail-validate",
};

/*
 * These are relayed only in a repository that has them. Git calls the first two many times for one
 * command, and does the work of the next two itself unless they exist.
 */
static const char *const rare[] = {
    "reference-transaction", "post-index-change", "push-to-checkout",
    "proc-receive",          "pre-receive",       "update",
    "post-receive",          "post-update",       "p4-changelist",
    "p4-post-changelist",    "p4-pre-submit",     "p4-prepare-changelist",
};

static int add_relay(const struct worktree *worktree, const char *name, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(DIRECTORY, name);
    if (symlinkat(path_name(SCRIPT), worktree->state_fd, path) < 0 && errno != EEXIST)
        return error_errno(err, "cannot create %s/%s", worktree->layout.state, path);
    return 0;
}

static int write_relays(const struct worktree *worktree, const char *chosen, struct error *err)
{
    if (beneath_make_directory(worktree->state_fd, DIRECTORY, err) < 0 ||
        state_write_mounted(worktree, SCRIPT, script, err) < 0)
        return -1;
    if (fchmodat(worktree->state_fd, SCRIPT, 0755, 0) < 0)
        return error_errno(err, "cannot make %s/" SCRIPT " a program", worktree->layout.state);
    for (size_t i = 0; i < COUNT(usual); i++)
        if (add_relay(worktree, usual[i], err) < 0)
            return -1;
    CLEANUP(string_free)
    char *in_tree = chosen ? checkout_resolve(worktree->layout.root, chosen) : NULL;
    const char *own = in_tree ? in_tree : worktree->cache.settings.hooks;
    for (size_t i = 0; own && i < COUNT(rare); i++)
        if (checkout_has(own, rare[i]) && add_relay(worktree, rare[i], err) < 0)
            return -1;
    return 0;
}

int relay_hooks_install(const struct worktree *worktree, const char *chosen, struct error *err)
{
    if (worktree->top)
        return 0;
    if (write_relays(worktree, chosen, err) < 0)
        return -1;
    /* From a file system that runs no program, git would skip them, and the repository's too. */
    CLEANUP(buf_done) struct buf config = {0};
    if (faccessat(worktree->state_fd, SCRIPT, X_OK, 0) == 0)
        config_format(&config, "core.hookspath", INSIDE);
    return beneath_write(worktree->private_fd, RELAY_HOOKS_CONFIG, buf_span(&config), err);
}

void relay_hooks_date_config(const struct worktree *worktree, const char *chosen)
{
    if (!chosen)
        beneath_set_time(worktree->private_fd, "config", (struct timespec){.tv_sec = 1});
}

void relay_hooks_stamp(const struct worktree *worktree, struct stamp *stamp)
{
    const char *chosen = worktree->cache.settings.hooks_path;
    CLEANUP(string_free)
    char *in_tree = chosen ? checkout_resolve(worktree->layout.root, chosen) : NULL;
    if (in_tree)
        stamp_add_file(stamp, AT_FDCWD, in_tree);
    stamp_add_text(stamp, script);
    stamp_add_private(stamp, worktree->state_fd, DIRECTORY);
    stamp_add_private(stamp, worktree->private_fd, RELAY_HOOKS_CONFIG);
}

void relay_hooks_mount(const struct worktree *worktree, struct manifest *manifest)
{
    if (worktree->top || !beneath_has(worktree->state_fd, DIRECTORY))
        return;
    const char *inside = private_inside(worktree);
    CLEANUP(string_free) char *source = path_join(worktree->layout.state, DIRECTORY);
    manifest_add(manifest, MOUNT_READ, INSIDE, source);
    strings_adopt(&manifest->signposts, path_join(inside, RELAY_HOOKS_CONFIG));
    if (strcmp(inside, PRIVATE_LINKED_INSIDE) != 0)
        manifest_add(manifest, MOUNT_LINK, PRIVATE_LINKED_INSIDE, inside);
}
