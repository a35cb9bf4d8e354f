#include "git/manage/submodule_work.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/runners.h"
#include "git/private/sync/staging.h"
#include "git/publish/leftovers.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

static bool is_local(const char *name)
{
    return !path_below("refs/remotes", name);
}

/* Appends the places in the real git directory whose commits the source lacks. */
static int find_strangers(const struct worktree *submodule, const struct module *source,
                          const char *head, struct refs *out, struct error *err)
{
    CLEANUP(refs_done) struct refs all = {0};
    CLEANUP(buf_done) struct buf names = {0};
    CLEANUP(buf_done) struct buf answers = {0};
    CLEANUP(git_done) struct git users = {0};
    if (real_refs_read(&submodule->checkouts, is_local, &all, err) < 0)
        return -1;
    if (head)
        refs_add(&all, "HEAD", head);
    unpublished_add_stashes(submodule->common_fd, &all);
    for (size_t i = 0; i < all.count; i++)
        buf_printf(&names, "%s\n", all.items[i].value);
    if (source && (submodule_runner(submodule->top, source, &users, err) < 0 ||
                   git_run(&users, GIT_ARGS("cat-file", "--batch-check=%(objectname)"),
                           (struct git_io){.input = buf_span(&names), .output = &answers}, err)))
        return -1;
    struct span rest = buf_span(&answers);
    for (const struct ref *ref = all.items; ref < all.items + all.count; ref++) {
        struct span answer;
        bool is_there = span_next(&rest, '\n', &answer) && span_equals(answer, ref->value);
        if (!is_there && is_local(ref->name) && refs_is_object_id(span_of(ref->value)))
            refs_add(out, ref->name, ref->value);
    }
    return 0;
}

static int add_hosts_commits(const struct worktree *submodule, const struct module *source,
                             struct worktree_status *out, struct error *err)
{
    CLEANUP(refs_done) struct refs strangers = {0};
    CLEANUP(git_done) struct git host = {0};
    if (source && strcmp(source->admin, submodule->admin) == 0)
        return 0;
    if (find_strangers(submodule, source, out->head.commit, &strangers, err) < 0 ||
        runner_host(submodule, &host, err) < 0)
        return -1;
    for (const struct ref *ref = strangers.items; ref < strangers.items + strangers.count; ref++) {
        CLEANUP(string_free) char *own = NULL;
        if (git_ask(
                &host,
                GIT_ARGS("rev-list", "-1", "--ignore-missing", ref->value, "--not", "--remotes"),
                &own, err) < 0)
            return -1;
        if (own && own[0])
            refs_add(&out->unpublished.places, ref->name, ref->value);
    }
    return 0;
}

int submodule_status(struct worktree *submodule, const struct module *source,
                     struct worktree_status *out, struct error *err)
{
    if (status_find_commits(submodule, out, err) < 0 ||
        add_hosts_commits(submodule, source, out, err) < 0)
        return -1;
    out->commits_known = true;
    return status_find_files(submodule, out, err);
}

struct submodule_work_visit {
    struct modules sources;
    int (*step)(struct worktree *submodule, const struct module *source, void *argument,
                struct error *err);
    void *argument;
};

static int visit_one(struct worktree *submodule, void *argument, struct error *err)
{
    const struct submodule_work_visit *visit = argument;
    return visit->step(submodule, modules_find(&visit->sources, submodule->module->place),
                       visit->argument, err);
}

static int check_no_orphan(const struct worktree *top, const struct strings *seen,
                           struct error *err)
{
    CLEANUP(string_free) char *states = path_join(top->layout.state, SUBMODULE_STATES);
    CLEANUP(strings_done) struct strings ids = {0};
    if (directory_list(states, &ids, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++) {
        CLEANUP(string_free) char *state = path_join(states, ids.items[i]);
        if (!strings_contain(seen, state) && leftover_may_hold_commits(state))
            return error_set(err, ERR_CONFLICT,
                             "a submodule that is gone may have left unpublished commits in "
                             "%s/git\n  to give them up, delete %s",
                             state, state);
    }
    return 0;
}

/* Where a submodule has only its private directory left, its source stands in for the real one. */
static int visit_all(const struct worktree *top,
                     int (*step)(struct worktree *submodule, const struct module *source,
                                 void *argument, struct error *err),
                     void *argument, struct error *err)
{
    CLEANUP(modules_done) struct modules sources = {0};
    CLEANUP(strings_done) struct strings seen = {0};
    if (submodules_list_sources(top, &sources, err) < 0)
        return -1;
    struct submodule_work_visit visit = {sources, step, argument};
    for (size_t i = 0; i < top->modules.count; i++) {
        strings_adopt(&seen, submodule_state(top, &top->modules.items[i]));
        if (submodule_visit(top, &top->modules.items[i], visit_one, &visit, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < sources.count; i++) {
        const struct module stand_in = {sources.items[i].place, sources.items[i].admin, NULL};
        CLEANUP(string_free) char *state = submodule_state(top, &stand_in);
        if (strings_contain(&seen, state) || !checkout_has(state, "."))
            continue;
        strings_add(&seen, state);
        if (submodule_visit(top, &stand_in, visit_one, &visit, err) < 0)
            return -1;
    }
    return check_no_orphan(top, &seen, err);
}

struct sum {
    struct worktree_status *status;
    bool files_unknown;
    struct error cause;
};

static int add_work(struct worktree *submodule, const struct module *source, void *argument,
                    struct error *err)
{
    struct sum *sum = argument;
    struct worktree_status *out = sum->status;
    const char *root = submodule->layout.root;
    CLEANUP(status_done) struct worktree_status own = {0};
    if (submodule_status(submodule, source, &own, err) < 0) {
        if (!own.commits_known)
            return -1;
        sum->files_unknown = true;
        sum->cause = *err;
    }
    const struct refs *places = &own.unpublished.places;
    for (size_t i = 0; i < places->count; i++) {
        CLEANUP(string_free) char *name = xconcat(submodule->name, ":", places->items[i].name);
        refs_add(&out->unpublished.places, name, places->items[i].value);
    }
    if (worktree_kind(submodule) != WORKTREE_LINKED)
        return 0;

    /* `git rm` in a run deletes the files, and cannot delete the `.git`. */
    CLEANUP(string_free) char *recorded = submodule_recorded(submodule->top, root);
    for (size_t i = 0; i < own.uncommitted.count; i++)
        if (recorded || checkout_has(root, own.uncommitted.items[i]))
            strings_adopt(&out->uncommitted, path_join(submodule->name, own.uncommitted.items[i]));
    if (recorded && !optional_equal(own.working, recorded) &&
        !optional_equal(own.working, own.head.commit))
        strings_add(&out->uncommitted, submodule->name);
    return 0;
}

int submodules_add_work(const struct worktree *top, struct worktree_status *out, struct error *err)
{
    struct sum sum = {.status = out};
    if (visit_all(top, add_work, &sum, err) < 0)
        return -1;
    out->commits_known = true;
    if (sum.files_unknown)
        *err = sum.cause;
    return sum.files_unknown ? -1 : 0;
}

int status_with_submodules(struct worktree *top, struct worktree_status *out, struct error *err)
{
    if (status_find_commits(top, out, err) < 0 || submodules_add_work(top, out, err) < 0)
        return -1;
    return status_find_files(top, out, err);
}

/* The commit goes by way of the submodule's real git directory, and large files go straight. */
static int keep_commit(const struct worktree *submodule, const struct module *source,
                       const char *commit, bool is_private, const char *name, struct error *err)
{
    if (!source)
        return error_set(err, ERR_CONFLICT, "the main checkout has not set that submodule up");
    CLEANUP(git_done) struct git host = {0};
    CLEANUP(git_done) struct git users = {0};
    CLEANUP(string_free) char *lfs = path_join(source->admin, "lfs/objects");
    CLEANUP(string_free) char *refspec = xconcat(commit, ":", name);
    struct worktree view = *submodule;
    view.cache.settings.lfs_objects = lfs;
    if (runner_host(submodule, &host, err) < 0 ||
        submodule_runner(submodule->top, source, &users, err) < 0 ||
        (is_private && unpublished_import(&view, &host, commit, err) < 0))
        return -1;
    git_set(&users, "protocol.file.allow", "always");
    git_set(&users, "protocol.version", "2");
    return git_run(&users,
                   GIT_ARGS("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--update-shallow",
                            "--no-recurse-submodules", submodule->admin, refspec),
                   (struct git_io){0}, err);
}

static int keep_work(struct worktree *submodule, const struct module *source, void *kept,
                     struct error *err)
{
    CLEANUP(status_done) struct worktree_status own = {0};
    if (submodule_status(submodule, source, &own, err) < 0 && !own.commits_known)
        return -1;
    const struct refs *places = &own.unpublished.places;
    for (size_t i = 0; i < places->count; i++) {
        const struct ref *place = &places->items[i];
        bool is_private = i < own.unpublished.own_count;
        CLEANUP(string_free) char *name = unpublished_kept_name(submodule->top, place->value);
        CLEANUP(string_free) char *was = xconcat(submodule->name, ":", place->name);
        if (keep_commit(submodule, source, place->value, is_private, name, err) < 0)
            return error_set(err, ERR_CONFLICT,
                             "the commits on %s cannot be kept: %s\n  to give them up, delete %s",
                             place->name, err->message,
                             is_private ? submodule->private : submodule->admin);
        refs_add(kept, name, was);
    }
    return 0;
}

int submodules_keep_work(const struct worktree *top, struct refs *kept, struct error *err)
{
    return visit_all(top, keep_work, kept, err);
}

static int list_staged(struct worktree *submodule, void *out, struct error *err)
{
    CLEANUP(strings_done) struct strings staged = {0};
    if (staging_list(submodule, &staged, err) < 0)
        return -1;
    for (size_t i = 0; i < staged.count; i++)
        strings_adopt(out, path_join(submodule->name, staged.items[i]));
    return 0;
}

int submodules_list_staged(const struct worktree *top, struct strings *out, struct error *err)
{
    for (size_t i = 0; i < top->modules.count; i++)
        if (top->modules.items[i].root &&
            submodule_visit(top, &top->modules.items[i], list_staged, out, err) < 0)
            return -1;
    strings_sort_unique(out);
    return 0;
}
