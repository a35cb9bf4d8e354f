#include "cli/worktree/setup_run.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/worktree/own_job.h"
#include "cli/worktree/scratch.h"
#include "executor/workspace/project_file.h"
#include "executor/workspace/provision.h"
#include "executor/workspace/setup_state.h"
#include "executor/workspace/warm_up.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

#define LOCK_FILE "setup.lock"

struct setup_job {
    struct repo_context *repository;
    const char *name;
    struct worktree *worktree;
    const struct setup_terms *terms;
    struct project project;
    char *key;       /* of the worktree's inputs */
    bool is_warm_up; /* the command and the key are those of the built-in setup */
};

static void job_done(struct setup_job *job)
{
    project_done(&job->project);
    string_free(&job->key);
}

static int attempt(const struct setup_job *job, const char *worktree, const json_t *restrictions,
                   struct error *err)
{
    if (isatty(STDERR_FILENO))
        text_print(stderr, "writ: running setup: %s\n",
                   job->is_warm_up ? WARM_UP_TITLE : job->project.setup.command);
    /* Its rights go in as a repository's defaults, so that they are cut and not refused. */
    CLEANUP(json_free) json_t *fields = restrictions ? json_deep_copy(restrictions) : json_object();
    json_put(fields, "project",
             json_pack("{s:o}", "allow", json_from_strings(&job->project.setup.allow)));
    const char *line = job->project.setup.command;
    CLEANUP(string_free) char *title = xasprintf("setup (%.200s)", line);
    CLEANUP(string_free) char *log = NULL;
    struct own_job own = {
        "setup", title, line, worktree, fields, job->is_warm_up ? WARM_UP_MAX_S * 1000 : 0, true};
    return own_job_run(job->repository, &own, &log, err);
}

/* The shared run */

/* Its commit, and the key under which workers from it share a result. */
struct base {
    char *commit; /* NULL if there is none */
    char *key;
};

static void base_done(struct base *base)
{
    string_free(&base->commit);
    string_free(&base->key);
}

/*
 * Setup runs more of a commit than its inputs. So what it made on another branch, which may be a
 * worker's, goes only to the worktrees that have that branch as their base.
 */
static int find_base(const struct setup_job *job, struct base *out, struct error *err)
{
    CLEANUP(status_done) struct worktree_status status = {0};
    if (manage_heads(job->worktree, &status, err) < 0)
        return -1;
    const struct checkout *main_checkout = checkouts_main(&job->worktree->checkouts);
    CLEANUP(head_done) struct head main_head = {0};
    if (main_checkout &&
        real_refs_head(&job->worktree->checkouts, main_checkout->admin, &main_head, err) < 0)
        return -1;
    const char *branch = status.base.branch;
    bool is_main = job->is_warm_up || !branch || optional_equal(branch, main_head.branch);
    out->commit = xstrdup_optional(is_main ? main_head.commit : status.base.commit);
    out->key = is_main ? xstrdup(job->key) : xconcat(job->key, " ", branch);
    return 0;
}

/* Even a failure leaves a result, so that nobody waits for it again. */
static int warm_scratch(const struct setup_job *job, struct worktree *scratch, struct error *err)
{
    if (provision_decline(scratch, job->repository->writ_home, err) < 0)
        return -1;
    if (attempt(job, WORKTREE_OF_SETUP, NULL, err) < 0) {
        if (err->code == ERR_REVOKED)
            return -1;
        text_print(stderr, "writ: warning: " WARM_UP_FAILED "\n", err->message, job->name);
    }
    return provision_store_result(scratch, job->repository->writ_home, job->key, err);
}

/* Runs nothing, and stores nothing, unless the base has the worktree's inputs. */
static int run_in_scratch(const struct setup_job *job, const struct base *base, struct error *err)
{
    const struct repo_context *repository = job->repository;
    CLEANUP(worktree_close) struct worktree *scratch = NULL;
    CLEANUP(string_free) char *key = NULL;
    CLEANUP(strings_done) struct strings unmatched = {0};
    if (scratch_open(repository, WORKTREE_OF_SETUP, base->commit, &scratch, err) < 0)
        return error_wrap(err, "the worktree " WORKTREE_OF_SETUP);
    if (job->is_warm_up)
        return warm_scratch(job, scratch, err);
    if (setup_key(&job->project, scratch, &key, &unmatched, err) < 0)
        return -1;
    if (strcmp(key, job->key) != 0)
        return 0;
    for (size_t i = 0; i < unmatched.count; i++)
        text_print(stderr, "writ: warning: the input %s of setup names no committed file\n",
                   unmatched.items[i]);
    if (provision_decline(scratch, repository->writ_home, err) < 0 ||
        attempt(job, WORKTREE_OF_SETUP, NULL, err) < 0)
        return -1;
    return provision_store_result(scratch, repository->writ_home, base->key, err);
}

/* The lock's file has the last failure, so that those who waited for that run do not repeat it. */
static void note_failure(int lock, const char *key, const struct error *failure)
{
    struct error only_repeats_it;
    CLEANUP(string_free) char *note = xconcat(key, "\n", failure->message);
    if (failure->code == ERR_SYSTEM && ftruncate(lock, 0) == 0 && lseek(lock, 0, SEEK_SET) == 0)
        (void)!fd_write_all(lock, span_of(note), &only_repeats_it);
}

static char *read_note(const char *path)
{
    struct error none;
    struct buf note = {0};
    (void)!file_read(path, (size_t)2 * ERROR_MAX_BYTES, &note, &none);
    return buf_take(&note);
}

/* Each failure names a log of its own, so no two notes are alike. */
static int lock_repository(const struct repo_context *repository, const char *key, int *lock,
                           struct error *err)
{
    CLEANUP(string_free) char *path = NULL;
    if (scratch_lock_path(repository, WORKTREE_OF_SETUP, &path, err) < 0)
        return -1;
    CLEANUP(string_free) char *before = read_note(path);
    if (file_lock(path, lock, err) < 0)
        return -1;
    CLEANUP(string_free) char *after = read_note(path);
    CLEANUP(string_free) char *heading = xconcat(key, "\n");
    if (strcmp(before, after) != 0 && text_starts_with(after, heading))
        return error_set(err, ERR_SYSTEM, "%s", after + strlen(heading));
    return 0;
}

static int make_shared(const struct setup_job *job, const struct base *base, struct error *err)
{
    const struct repo_context *repository = job->repository;
    CLEANUP(fd_close) int lock = -1;
    if (lock_repository(repository, base->key, &lock, err) < 0)
        return -1;
    if (!job->terms->again &&
        provision_has_result(repository->writ_home, repository->path, base->key))
        return 0;
    int result = run_in_scratch(job, base, err);
    if (result < 0)
        note_failure(lock, base->key, err);
    scratch_remove(repository, WORKTREE_OF_SETUP);
    return result;
}

static int take_shared(const struct setup_job *job, enum setup_standing *standing,
                       struct error *err)
{
    CLEANUP(base_done) struct base base = {0};
    if (find_base(job, &base, err) < 0 || (base.commit && make_shared(job, &base, err) < 0))
        return -1;
    bool is_taken =
        provision_adopt_result(job->worktree, job->repository->writ_home, base.key, err) == 0;
    if (!is_taken && err->code != ERR_NOT_FOUND)
        return -1;
    *standing = is_taken ? SETUP_DONE : SETUP_UNSHARED;
    return setup_record(job->worktree, job->key, *standing, err);
}

static enum setup_result warm(struct setup_job *job)
{
    struct error err;
    const char *writ_home = job->repository->writ_home;
    CLEANUP(warm_up_done) struct warm_up warm_up = {0};
    CLEANUP(base_done) struct base base = {0};
    if (!warm_up_find(&job->project, job->worktree, &warm_up))
        return SETUP_NONE;
    if (!job->terms->again && warm_up_take(&warm_up, job->worktree, writ_home))
        return SETUP_UP_TO_DATE;
    job->is_warm_up = true;
    job->project.setup.command = xstrdup(warm_up.command);
    job->key = xstrdup(warm_up.key);
    if (find_base(job, &base, &err) < 0 || (base.commit && make_shared(job, &base, &err) < 0))
        text_print(stderr, "writ: warning: " WARM_UP_FAILED "\n", err.message, job->name);
    warm_up_note_wait(job->worktree);
    return warm_up_take(&warm_up, job->worktree, writ_home) ? SETUP_SHARED : SETUP_LEFT_OUT;
}

/* The worktree's own run */

/* The key is taken again afterwards, since setup may write its own inputs. */
static int run_own(struct setup_job *job, struct error *err)
{
    if (attempt(job, job->name, job->terms->restrictions, err) < 0)
        return -1;
    string_free(&job->key);
    if (setup_key(&job->project, job->worktree, &job->key, NULL, err) < 0)
        return -1;
    return setup_record(job->worktree, job->key, SETUP_DONE, err);
}

int setup_ensure(struct repo_context *repository, const char *name, struct worktree *worktree,
                 const struct setup_terms *terms, enum setup_result *out, struct error *err)
{
    CLEANUP(job_done) struct setup_job job = {repository, name, worktree, .terms = terms};
    *out = SETUP_NONE;
    if (project_file_load(repository->path, &job.project, err) < 0)
        return -1;
    if (job.project.withholds)
        text_print(stderr, "writ: %s\n", project_trust_notice(&job.project));
    if (!setup_applies(&job.project, worktree)) {
        *out = warm(&job);
        return 0;
    }

    CLEANUP(string_free) char *path = path_join(worktree_layout(worktree)->state, LOCK_FILE);
    CLEANUP(fd_close) int lock = -1;
    enum setup_standing standing = SETUP_NEEDED;
    if (file_lock(path, &lock, err) < 0 ||
        (terms->again ? setup_key(&job.project, worktree, &job.key, NULL, err)
                      : setup_settle(&job.project, worktree, repository->writ_home, &job.key,
                                     &standing, err)) < 0)
        return -1;
    *out = standing == SETUP_DONE ? SETUP_UP_TO_DATE : SETUP_SHARED;
    if (standing == SETUP_NEEDED && take_shared(&job, &standing, err) < 0)
        return -1;
    if (standing == SETUP_DONE)
        return 0;
    *out = terms->shared_only ? SETUP_LEFT_OUT : SETUP_OWN;
    if (!terms->shared_only)
        return run_own(&job, err);
    text_print(stderr, "writ: " SETUP_SKIPPED "\n", name);
    return 0;
}
