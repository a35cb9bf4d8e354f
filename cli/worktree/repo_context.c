#include "cli/worktree/repo_context.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/kit/lookup.h"
#include "client/enclosing_run.h"
#include "git/repo/optional.h"
#include "git/repo/repository.h"

const struct flag repo_flags[] = {
    {"--repo", FLAG_TEXT, "DIR", "default: the repository of the current directory"},
    {0},
};

static int authorize(struct session *session, enum repo_access access, struct error *err)
{
    if (access == REPO_READ)
        return session_get(session, "/v1/whoami", NULL, err);
    CLEANUP(json_free)
    json_t *body = json_pack("{s:s, s:s}", "action", "admin", "resource", "tokens");
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_post(session, "/v1/check", body, &reply, err) < 0)
        return -1;
    if (strcmp(json_peek_text(reply, "decision"), "allow") == 0)
        return 0;
    return error_set(err, ERR_DENIED,
                     "changing worktrees takes admin:tokens, which the token in %s lacks\n  "
                     "without a token, admin.token is used",
                     session->source);
}

static int require_host(struct error *err)
{
    if (enclosing_run_exists())
        return error_set(err, ERR_DENIED,
                         "worktrees are managed from the host, and this is inside a run\n  here, "
                         "git shows each as a branch: git log writ/NAME");
    return sodium_init() < 0 ? error_set(err, ERR_SYSTEM, "cannot start libsodium") : 0;
}

static int prepare(struct repo_context *repository, enum repo_access access, struct error *err)
{
    if (backend_find(NULL, &repository->backend, err) < 0 ||
        authorize(&repository->session, access, err) < 0)
        return -1;
    return home_of_writ_prepare(&repository->writ_home, err);
}

int repo_context_open(const struct arguments *arguments, enum repo_access access,
                      struct repo_context *out, struct error *err)
{
    if (require_host(err) < 0)
        return -1;
    const char *directory = arguments_text(arguments, "--repo");
    if (repository_find(directory ? directory : ".", &out->path, err) < 0) {
        err->code = err->code == ERR_NOT_FOUND ? ERR_USAGE : err->code;
        return -1;
    }
    if (session_open(arguments, FALLBACK_ADMIN, &out->session, err) < 0)
        return -1;
    return prepare(out, access, err);
}

int repo_context_switch(struct repo_context *repository, const char *repo, struct error *err)
{
    optional_set(&repository->path, repo);
    if (require_host(err) < 0 || session_refresh(&repository->session, err) < 0)
        return -1;
    return repository->writ_home ? 0 : prepare(repository, REPO_CHANGE, err);
}

static void print_notice(void *unused, const char *message)
{
    (void)unused;
    text_print(stderr, "writ: %s\n", message);
}

struct worktree_options repo_worktree_options(const struct repo_context *repository,
                                              const char *name)
{
    return (struct worktree_options){.repo = repository->path,
                                     .name = name,
                                     .writ_home = repository->writ_home,
                                     .backend = repository->backend,
                                     .notice = print_notice};
}

int repo_open_worktree(const struct repo_context *repository, const char *name,
                       struct worktree **out, struct error *err)
{
    struct worktree_options options = repo_worktree_options(repository, name);
    return worktree_open_existing(&options, out, err);
}

int repo_list_workers(const struct repo_context *repository, struct strings *out, struct error *err)
{
    struct worktree_options options = repo_worktree_options(repository, NULL);
    CLEANUP(strings_done) struct strings names = {0};
    if (worktree_list_names(&options, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        struct error told_later;
        CLEANUP(worktree_close) struct worktree *worktree = NULL;
        if (!worktree_is_writs(names.items[i]) &&
            (repo_open_worktree(repository, names.items[i], &worktree, &told_later) < 0 ||
             (worktree_kind(worktree) == WORKTREE_LINKED &&
              checkout_has(worktree->private, "HEAD"))))
            strings_add(out, names.items[i]);
    }
    return 0;
}

static bool member_is(const json_t *object, const char *key, const char *value)
{
    CLEANUP(string_free) char *member = json_to_bytes(json_object_get(object, key));
    return optional_equal(member, value);
}

bool repo_owns(const struct repo_context *repository, const json_t *object)
{
    return member_is(object, "repo", repository->path);
}

json_t *repo_runs_in(const struct repo_context *repository, const json_t *runs, const char *name)
{
    json_t *found = json_array();
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        if (repo_owns(repository, run) && member_is(run, "worktree", name) &&
            member_is(run, "state", "live"))
            json_array_append(found, run);
    }
    return found;
}

int repo_require_idle(struct repo_context *repository, const char *name, bool end_them,
                      struct error *err)
{
    CLEANUP(json_free) json_t *all = NULL;
    if (lookup_runs(&repository->session, &all, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *runs = repo_runs_in(repository, all, name);
    CLEANUP(json_free) json_t *body = json_object();
    for (size_t i = 0; i < json_array_size(runs) && !end_them; i++) {
        const json_t *run = json_array_get(runs, i);
        if (!lookup_is_session(run))
            return error_set(err, ERR_CONFLICT,
                             "a run of %s is live there\n  wait for it, or end it: writ kill %s",
                             json_peek_text(run, "actor"), json_peek_text(run, "id"));
    }
    /* A session with no command has no process either. */
    for (size_t i = json_array_size(runs); i-- > 0;) {
        const json_t *run = json_array_get(runs, i);
        const char *id = json_peek_text(run, "id");
        CLEANUP(json_free) json_t *reply = NULL;
        if (lookup_call(&repository->session, COLLECTION_RUNS, id, "kill", body, &reply, err) < 0)
            return -1;
        text_print(stderr, "writ: ended the %s %s of %s\n",
                   lookup_is_session(run) ? "session" : "run",
                   lookup_is_session(run) ? json_peek_text(run, "session") : id,
                   json_peek_text(run, "actor"));
    }
    return 0;
}

void repo_context_done(struct repo_context *repository)
{
    session_done(&repository->session);
    string_free(&repository->path);
    string_free(&repository->writ_home);
}
