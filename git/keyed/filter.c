#include "git/keyed/filter.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/private/base_branch.h"
#include "git/private/partial.h"
#include "git/private/runners.h"
#include "git/repo/beneath.h"
#include "git/repo/changes.h"
#include "git/repo/config.h"
#include "git/repo/optional.h"

#define GIT_CRYPT_KEYS "git-crypt"
#define ATTRIBUTES_MAX_BYTES (1 << 20)

bool keyed_any(const struct worktree *worktree)
{
    return worktree->cache.settings.keyed.count > 0;
}

bool keyed_has(const struct worktree *worktree, const char *filter)
{
    return strings_contain(&worktree->cache.settings.keyed, filter);
}

/* git-crypt keeps its keys in the git directory of the checkout that was unlocked. */
static const char *key_holder(const struct worktree *worktree)
{
    if (checkout_has(worktree->admin, GIT_CRYPT_KEYS))
        return worktree->admin;
    for (size_t i = 0; i < worktree->checkouts.count; i++)
        if (checkout_has(worktree->checkouts.items[i].admin, GIT_CRYPT_KEYS "/keys"))
            return worktree->checkouts.items[i].admin;
    return worktree->admin;
}

bool keyed_any_locked_or_not(const struct worktree *worktree)
{
    struct error none;
    const char *checkout = worktree->layout.main ? worktree->layout.main : worktree->layout.root;
    CLEANUP(string_free) char *path = path_join(checkout, ".gitattributes");
    CLEANUP(buf_done) struct buf attributes = {0};
    return keyed_any(worktree) || checkout_has(key_holder(worktree), GIT_CRYPT_KEYS) ||
           (beneath_read_path(path, ATTRIBUTES_MAX_BYTES, &attributes, &none) == 0 &&
            strstr(buf_text(&attributes), "filter=git-crypt"));
}

bool keyed_holds_key(const struct worktree *worktree)
{
    CLEANUP(strings_done) struct strings keys = {0};
    CLEANUP(string_free) char *path = path_join(worktree->admin, GIT_CRYPT_KEYS "/keys");
    struct error unknown;
    return beneath_has(worktree->admin_fd, GIT_CRYPT_KEYS "/keys") &&
           (directory_list(path, &keys, &unknown) < 0 || keys.count > 0);
}

int keyed_share_key(const struct worktree *worktree, struct error *err)
{
    const char *holder = keyed_any(worktree) ? key_holder(worktree) : worktree->admin;
    if (holder == worktree->admin)
        return 0;
    CLEANUP(string_free) char *entry = path_join(holder, GIT_CRYPT_KEYS);
    CLEANUP(string_free) char *keys = checkout_resolve("/", entry);
    CLEANUP(string_free) char *way = path_relative(worktree->admin, keys);
    if (symlinkat(way, worktree->admin_fd, GIT_CRYPT_KEYS) < 0)
        return error_errno(err, "cannot link to %s", keys);
    return 0;
}

/* As git would, with the path in place of %f. */
static void format_command(struct buf *out, const char *command, const char *path)
{
    for (; *command; command++) {
        if (command[0] != '%' || !command[1] || !strchr("f%", command[1]))
            buf_add_char(out, *command);
        else if (*++command == 'f')
            text_shell_quote(out, path);
        else
            buf_add_char(out, '%');
    }
}

int keyed_convert(const struct worktree *worktree, const char *filter,
                  enum keyed_direction direction, const char *path, struct span input,
                  struct buf *out, struct error *err)
{
    const struct settings *settings = &worktree->cache.settings;
    size_t i = 0;
    while (i < settings->keyed.count && strcmp(settings->keyed.items[i], filter) != 0)
        i++;
    if (i == settings->keyed.count)
        return error_set(err, ERR_USAGE, "the host has no such filter with a key");
    CLEANUP(buf_done) struct buf alias = {0};
    buf_add_char(&alias, '!');
    format_command(
        &alias,
        (direction == KEYED_ENCRYPT ? settings->keyed_clean : settings->keyed_smudge).items[i],
        path);

    /* Git starts it in an empty directory, so it cannot be a script of the worktree's. */
    CLEANUP(git_done) struct git host = {0};
    if (runner_host(worktree, &host, err) < 0)
        return -1;
    host.lock = -1;
    manifest_set_variable(&host.manifest, "GIT_DIR", key_holder(worktree));
    git_set(&host, "alias.keyed-filter", buf_text(&alias));
    return git_run(&host, GIT_ARGS("keyed-filter"), (struct git_io){.input = input, .output = out},
                   err);
}

int keyed_decrypt_blob(const struct worktree *worktree, const char *filter, const char *path,
                       const char *id, struct buf *out, struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(buf_done) struct buf stored = {0};
    if (runner_host(worktree, &host, err) < 0)
        return -1;
    partial_allow_fetch(worktree, &host);
    if (git_run(&host, GIT_ARGS("cat-file", "blob", id), (struct git_io){.output = &stored}, err) <
        0)
        return -1;
    return keyed_convert(worktree, filter, KEYED_DECRYPT, path, buf_span(&stored), out, err);
}

int keyed_identify(const struct worktree *worktree, struct span content, char **out,
                   struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(buf_done) struct buf id = {0};
    if (runner_host(worktree, &host, err) < 0 ||
        git_run(&host, GIT_ARGS("hash-object", "--no-filters", "--stdin"),
                (struct git_io){.input = content, .output = &id}, err) < 0)
        return -1;
    *out = span_dup(span_trim(buf_span(&id)));
    return 0;
}

int keyed_select(const struct worktree *worktree, const char *commit, const struct strings *paths,
                 struct refs *out, struct error *err)
{
    if (!commit || paths->count == 0)
        return 0;
    CLEANUP(git_done) struct git host = {0};
    if (runner_host(worktree, &host, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *index = xasprintf("%s/keyed-index-%d", worktree->layout.state, getpid());
    manifest_set_variable(&host.manifest, "GIT_INDEX_FILE", index);
    git_set(&host, "core.splitIndex", "false");
    git_set(&host, "core.sparseCheckout", "false");
    partial_allow_fetch(worktree, &host);
    CLEANUP(buf_done) struct buf input = {0};
    for (size_t i = 0; i < paths->count; i++)
        buf_add(&input, paths->items[i], strlen(paths->items[i]) + 1);
    CLEANUP(buf_done) struct buf answers = {0};
    bool failed = git_run(&host, GIT_ARGS("read-tree", commit), (struct git_io){0}, err) < 0 ||
                  git_run(&host, GIT_ARGS("check-attr", "--cached", "-z", "--stdin", "filter"),
                          (struct git_io){.input = buf_span(&input), .output = &answers}, err) < 0;
    unlink(index);
    struct span rest = buf_span(&answers);
    for (struct span path, attribute, value; span_next(&rest, '\0', &path) &&
                                             span_next(&rest, '\0', &attribute) &&
                                             span_next(&rest, '\0', &value);)
        if (keyed_has(worktree, value.data) || config_filter_is_git_crypt(value.data))
            refs_add(out, path.data, value.data);
    refs_sort(out);
    return failed ? -1 : 0;
}

int keyed_is_in_history(const struct worktree *worktree, const char *path, const char *id,
                        bool *out, struct error *err)
{
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(head_done) struct head base = {0};
    if (runner_host(worktree, &host, err) < 0 || base_branch_find(worktree, &base, err) < 0)
        return -1;
    const char *const likely[] = {":0", "HEAD", base.commit};
    *out = false;
    for (size_t i = 0; i < COUNT(likely) && likely[i] && !*out; i++) {
        CLEANUP(string_free) char *name = xconcat(likely[i], ":", path);
        CLEANUP(string_free) char *found = NULL;
        if (git_ask(&host, GIT_ARGS("rev-parse", "--quiet", "--verify", name), &found, err) < 0)
            return -1;
        *out = optional_equal(found, id);
    }
    if (*out)
        return 0;

    /* Not --all: what Writ keeps under refs/writ/ has passed no check. */
    CLEANUP(string_free) char *wanted = xconcat("--find-object=", id);
    CLEANUP(changes_done) struct changes changes = {0};
    manifest_set_variable(&host.manifest, "GIT_LITERAL_PATHSPECS", "1");
    git_set(&host, "log.follow", "false");
    if (changes_read(&host,
                     GIT_ARGS("log", "-1", "--format=", "--no-show-signature", "--root",
                              "--full-history", "--diff-merges=separate", CHANGES_OPTIONS, wanted,
                              "--branches", "--tags", "--remotes", "--", path),
                     span_of(""), &changes, err) < 0)
        return -1;
    /* The path also matches the files below a directory of its name. */
    for (size_t i = 0; i < changes.count; i++)
        *out |= strcmp(changes.items[i].path, path) == 0;
    return 0;
}
