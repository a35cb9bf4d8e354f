#include "cli/worktree/worktree_desk.h"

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

const struct flag desk_flags[] = {
    {"--repo", FLAG_TEXT, "DIR", "default: the repository of the current directory"},
    {0},
};

static int authorize(struct session *session, enum desk_access access, struct error *err)
{
    if (access == DESK_LOOK)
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

static int furnish(struct desk *desk, enum desk_access access, struct error *err)
{
    if (backend_find(NULL, &desk->backend, err) < 0 || authorize(&desk->session, access, err) < 0)
        return -1;
    return home_of_writ_prepare(&desk->writ_home, err);
}

int desk_open(const struct arguments *arguments, enum desk_access access, struct desk *out,
              struct error *err)
{
    if (require_host(err) < 0)
        return -1;
    const char *directory = arguments_text(arguments, "--repo");
    if (repository_find(directory ? directory : ".", &out->repo, err) < 0) {
        err->code = err->code == ERR_NOT_FOUND ? ERR_USAGE : err->code;
        return -1;
    }
    if (session_open(arguments, FALLBACK_ADMIN, &out->session, err) < 0)
        return -1;
    return furnish(out, access, err);
}

int desk_turn_to(struct desk *desk, const char *repo, struct error *err)
{
    optional_set(&desk->repo, repo);
    if (require_host(err) < 0 || session_refresh(&desk->session, err) < 0)
        return -1;
    return desk->writ_home ? 0 : furnish(desk, DESK_CHANGE, err);
}

static void print_notice(void *unused, const char *message)
{
    (void)unused;
    text_print(stderr, "writ: %s\n", message);
}

struct worktree_options desk_options(const struct desk *desk, const char *name)
{
    return (struct worktree_options){.repo = desk->repo,
                                     .name = name,
                                     .writ_home = desk->writ_home,
                                     .backend = desk->backend,
                                     .notice = print_notice};
}

int desk_hold(const struct desk *desk, const char *name, struct worktree **out, struct error *err)
{
    struct worktree_options options = desk_options(desk, name);
    return hold_open(&options, out, err);
}

int desk_list_workers(const struct desk *desk, struct strings *out, struct error *err)
{
    struct worktree_options options = desk_options(desk, NULL);
    CLEANUP(strings_done) struct strings names = {0};
    if (hold_list(&options, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        struct error told_later;
        CLEANUP(worktree_close) struct worktree *worktree = NULL;
        if (!worktree_is_writs(names.items[i]) &&
            (desk_hold(desk, names.items[i], &worktree, &told_later) < 0 ||
             (hold_kind(worktree) == HOLD_LINKED && checkout_has(worktree->private, "HEAD"))))
            strings_add(out, names.items[i]);
    }
    return 0;
}

static bool member_is(const json_t *object, const char *key, const char *value)
{
    CLEANUP(string_free) char *member = json_to_bytes(json_object_get(object, key));
    return optional_equal(member, value);
}

bool desk_is_of_repo(const struct desk *desk, const json_t *object)
{
    return member_is(object, "repo", desk->repo);
}

json_t *desk_runs_in(const struct desk *desk, const json_t *runs, const char *name)
{
    json_t *found = json_array();
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *run = json_array_get(runs, i);
        if (desk_is_of_repo(desk, run) && member_is(run, "worktree", name) &&
            member_is(run, "state", "live"))
            json_array_append(found, run);
    }
    return found;
}

int desk_require_idle(struct desk *desk, const char *name, bool end_them, struct error *err)
{
    CLEANUP(json_free) json_t *all = NULL;
    if (lookup_runs(&desk->session, &all, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *runs = desk_runs_in(desk, all, name);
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
        if (lookup_call(&desk->session, COLLECTION_RUNS, id, "kill", body, &reply, err) < 0)
            return -1;
        text_print(stderr, "writ: ended the %s %s of %s\n",
                   lookup_is_session(run) ? "session" : "run",
                   lookup_is_session(run) ? json_peek_text(run, "session") : id,
                   json_peek_text(run, "actor"));
    }
    return 0;
}

json_t *desk_branch_json(const char *branch)
{
    return json_bytes(branch ? refs_short_name(branch) : NULL);
}

void desk_done(struct desk *desk)
{
    session_done(&desk->session);
    string_free(&desk->repo);
    string_free(&desk->writ_home);
}
