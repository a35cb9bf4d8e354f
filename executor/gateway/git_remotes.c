#include "executor/gateway/git_remotes.h"

#include "base/alloc.h"
#include "base/text.h"
#include "executor/gateway/secrets.h"
#include "git/repo/git.h"

#define BARE_SUFFIX ".git"

/* Git replaces a URL's start, so a name that does not end in a slash must be known to be whole. */
static void redirect(const char *base, const char *secret, const struct worktree *worktree,
                     struct manifest *manifest)
{
    CLEANUP(string_free) char *below = xconcat(base, text_ends_with(base, ":") ? "" : "/");
    CLEANUP(string_free) char *key = xconcat("url." SECRETS_BROKER_URL "/", secret, "/.insteadOf");
    git_add_setting(manifest, key, below);

    size_t len = strlen(base) - (text_ends_with(base, BARE_SUFFIX) ? strlen(BARE_SUFFIX) : 0);
    for (const char *const *suffix = LIST("", BARE_SUFFIX); *suffix; suffix++) {
        CLEANUP(string_free) char *url = xasprintf("%.*s%s", (int)len, base, *suffix);
        if (worktree_has_remote(worktree, url))
            git_add_setting(manifest, key, url);
    }
}

/* A repository that was cloned over ssh names the same place in one of two other ways. */
static void redirect_each_spelling(const char *url, const char *secret,
                                   const struct worktree *worktree, struct manifest *manifest)
{
    const char *host = strstr(url, "://");
    if (!host)
        return;
    host += strlen("://");
    int host_len = (int)strcspn(host, ":/");
    const char *path = host + strcspn(host, "/");
    CLEANUP(string_free) char *ssh = xasprintf("ssh://git@%.*s%s", host_len, host, path);
    CLEANUP(string_free) char *scp = xasprintf("git@%.*s:%s", host_len, host, path + !!path[0]);
    for (const char *const *base = LIST(url, ssh, scp); *base; base++)
        redirect(*base, secret, worktree, manifest);
}

void git_remotes_redirect(const struct lease *lease, const struct worktree *worktree,
                          struct manifest *manifest)
{
    if (json_object_size(lease->git_remotes) == 0)
        return;
    CLEANUP(secret_free) char *header = xconcat("Authorization: Bearer ", lease->token);
    git_add_setting(manifest, "http." SECRETS_BROKER_URL "/.extraHeader", header);
    git_add_setting(manifest, "http." SECRETS_BROKER_URL "/.proxy", "");
    /* Git would send that header on to wherever the remote points. */
    git_add_setting(manifest, "http." SECRETS_BROKER_URL "/.followRedirects", "false");
    /* A worktree's branch has no upstream, and a plain `git push` would stop at that. */
    git_add_setting(manifest, "push.autoSetupRemote", "true");

    const char *secret = NULL;
    json_t *url = NULL;
    json_object_foreach (lease->git_remotes, secret, url)
        redirect_each_spelling(json_peek_text(lease->git_remotes, secret), secret, worktree,
                               manifest);
}
