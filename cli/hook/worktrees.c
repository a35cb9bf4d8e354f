#include "cli/hook/worktrees.h"

#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/home.h"
#include "cli/worktree/removal.h"
#include "git/repo/real_refs.h"
#include "git/repo/repository.h"
#include "policy/pattern/name.h"

static int open_repository(struct hook_caller *caller, const char *directory,
                           struct repo_context *out, struct error *err)
{
    const char *repo = caller->claims.repo;
    if (sodium_init() < 0)
        return error_set(err, ERR_SYSTEM, "cannot start libsodium");
    if (repository_find(repo ? repo : directory, &out->path, err) < 0 ||
        backend_find(NULL, &out->backend, err) < 0 ||
        home_of_writ_prepare(&out->writ_home, err) < 0)
        return -1;
    out->session = (struct session){.client = client_clone(caller->session.client),
                                    .token = xstrdup(caller->session.token)};
    return 0;
}

static int authorize(struct hook_caller *caller, const char *directory, const char *name,
                     struct error *err)
{
    if (name_check_worktree(name, err) < 0 || caller_find_repo(caller, directory, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *question = caller_question(caller, "worktree", name);
    if (caller_ask(caller, question, err) < 0)
        return -1;
    /* git may take long, and here a hook that is late lets nothing through. */
    alarm(0);
    return 0;
}

/* A name such as feature/x is one directory here. No name of Claude Code's has a plus. */
static char *name_of(const char *given)
{
    char *name = xstrdup(given);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '+';
    return name;
}

/* A new worktree goes on from the one that the agent is in, and is merged back into its branch. */
static int find_start(const char *repo, const char *directory, const char *name, char **out,
                      struct error *err)
{
    struct error elsewhere;
    CLEANUP(checkouts_done) struct checkouts all = {0};
    const struct checkout *here = NULL;
    if (checkouts_read(repo, &all, err) < 0)
        return -1;
    if (checkouts_find(&all, name) ||
        repository_checkout_at(&all, directory, &here, &elsewhere) < 0 || here == &all.items[0])
        return 0;
    CLEANUP(string_free) char *branch = xconcat(REFS_BRANCHES "writ/", name);
    CLEANUP(string_free) char *earlier = NULL;
    CLEANUP(head_done) struct head head = {0};
    if (real_refs_resolve(&all, branch, &earlier, err) < 0 ||
        real_refs_head(&all, here->admin, &head, err) < 0)
        return -1;
    if (!earlier && head.commit)
        *out = xstrdup(head.branch ? head.branch : head.commit);
    return 0;
}

int worktrees_create(struct hook_caller *caller, const json_t *event, struct error *err)
{
    const char *given = agent_text(event, "name");
    const char *directory = agent_text(event, "cwd") ? agent_text(event, "cwd") : ".";
    if (!given || strcmp(given, ".") == 0)
        return error_set(err, ERR_USAGE, "the hook's input needs the name of a worktree");
    CLEANUP(string_free) char *name = name_of(given);
    CLEANUP(string_free) char *start = NULL;
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    if (authorize(caller, directory, name, err) < 0 ||
        open_repository(caller, directory, &repository, err) < 0 ||
        find_start(repository.path, directory, name, &start, err) < 0)
        return -1;
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    struct worktree_options options = repo_worktree_options(&repository, name);
    options.from = start;
    if (worktree_open(&options, &worktree, err) < 0)
        return -1;
    puts(worktree_layout(worktree)->root);
    return 0;
}

int worktrees_remove(struct hook_caller *caller, const json_t *event, struct error *err)
{
    const char *path = agent_text(event, "worktree_path");
    if (!path)
        return error_set(err, ERR_USAGE, "the hook's input needs a worktree_path");
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(string_free) char *name = NULL;
    CLEANUP(json_free) json_t *outcome = json_object();
    if (open_repository(caller, path, &repository, err) < 0 ||
        repository_worktree_at(repository.path, path, &name, err) < 0 ||
        authorize(caller, repository.path, name, err) < 0)
        return -1;
    return repo_remove_worktree(&repository, name, false, false, outcome, err);
}
