#include "cli/merge/queue.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "cli/merge/merge_check.h"
#include "cli/worktree/receipts.h"
#include "cli/worktree/removal.h"
#include "cli/worktree/report.h"
#include "cli/worktree/scratch.h"
#include "executor/workspace/project_file.h"

#define DEFAULT_TIMEOUT_MS 3600000

struct queue {
    struct repo_context *repository;
    const struct queue_terms *terms;
    const char *check;
    bool is_stopped; /* by the user */
};

int queue_find_check(const struct repo_context *repository, const struct queue_terms *terms,
                     char **out, struct error *err)
{
    CLEANUP(project_done) struct project project = {0};
    if (!terms->no_check && !terms->check && project_file_load(repository->path, &project, err) < 0)
        return -1;
    if (project.withholds_check)
        return error_set(
            err, ERR_DENIED,
            "writ.json names a check, and is not trusted as it is now, so nothing was merged\n"
            "  run `writ trust`, or merge with --check LINE or --no-check");
    *out = xstrdup_optional(terms->check ? terms->check : project.check);
    return 0;
}

static void print_move(const struct branch_move *move, bool was_checked)
{
    static const char *const kinds[] = {[MOVE_FAST_FORWARD] = "fast-forward",
                                        [MOVE_MERGE] = "merge commit",
                                        [MOVE_SQUASH] = "squashed"};
    const char *base = refs_short_name(move->branch);
    const char *branch = refs_short_name(move->source);
    if (move->kind == MOVE_NOTHING)
        text_print(stdout, "%s already has all of %s.\n", base, branch);
    else
        text_print(stdout, "Merged %s into %s (%s%s%s, %.12s).\n", branch, base, kinds[move->kind],
                   was_checked ? ", checked" : "", move->is_signed ? ", signed" : "", move->new);
    fflush(stdout);
}

static int land(const struct queue *queue, struct merge_check *merge_check, struct branch_move *out,
                struct error *err)
{
    const struct queue_terms *terms = queue->terms;
    struct repo_context *repository = queue->repository;
    const char *name = merge_check->name;
    if (queue->is_stopped)
        return error_set(err, ERR_REVOKED, "the queue was interrupted");
    if (worktree_is_writs(name))
        return error_set(err, ERR_DENIED, "that worktree is Writ's own");
    struct worktree_options options = repo_worktree_options(repository, name);
    struct merge_terms merging = {terms->published_only, terms->squash, receipts_issuer(repository),
                                  terms->no_check ? (struct examiner){0}
                                                  : merge_check_examiner(merge_check)};
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    if (repo_open_worktree(repository, name, &worktree, err) < 0 ||
        ((terms->removes || terms->needs_idle) &&
         repo_require_idle(repository, name, false, err) < 0))
        return -1;
    return manage_merge(worktree, &options, &merging, out, err);
}

/* Fills `outcome`, and gives an exit status. */
static int take_turn(struct queue *queue, const char *name, json_t *outcome)
{
    const struct queue_terms *terms = queue->terms;
    struct error err;
    CLEANUP(branch_move_done) struct branch_move move = {0};
    CLEANUP(merge_check_done)
    struct merge_check merge_check = {queue->repository, name, queue->check, terms->fields,
                                      .timeout_ms = terms->timeout_ms ? terms->timeout_ms
                                                                      : DEFAULT_TIMEOUT_MS};
    bool failed = land(queue, &merge_check, &move, &err) < 0;
    bool has_moved = !failed && move.kind != MOVE_NOTHING;
    if (failed)
        error_format_context(&err, "cannot merge %s", name);
    else if (!terms->quiet)
        print_move(&move, queue->check != NULL);
    queue->is_stopped |= failed && err.code == ERR_REVOKED;

    report_add_move(outcome, &move, failed ? &err : NULL);
    if (merge_check.has_failed)
        json_put(outcome, "result", json_string("failed"));
    json_put(outcome, "checked", json_boolean(has_moved && queue->check));
    json_put(outcome, "signed", json_boolean(has_moved && move.is_signed));
    json_put(outcome, "log", json_bytes(merge_check.log));
    json_put(outcome, "removed", json_false());
    if (!failed && terms->removes &&
        repo_remove_worktree(queue->repository, name, false, terms->quiet, outcome, &err) < 0) {
        json_put(outcome, "message", json_bytes(err.message));
        failed = true;
    }
    fflush(stdout);
    return failed ? output_failure(&err, false) : STATUS_DONE;
}

int queue_merge(struct repo_context *repository, const struct strings *names,
                const struct queue_terms *terms, json_t *outcomes, struct error *err)
{
    CLEANUP(string_free) char *check = NULL;
    CLEANUP(string_free) char *lock_path = NULL;
    CLEANUP(fd_close) int lock = -1;
    if (queue_find_check(repository, terms, &check, err) < 0 ||
        scratch_lock_path(repository, WORKTREE_OF_MERGE, &lock_path, err) < 0 ||
        file_lock(lock_path, &lock, err) < 0)
        return -1;
    scratch_remove(repository, WORKTREE_OF_MERGE);
    bool expects_check =
        names->count > 1 || terms->timeout_ms || json_object_get(terms->fields, "allow");
    if (expects_check && !check && !terms->no_check)
        text_print(stderr, "writ: no check runs, since neither writ.json nor --check names one\n");

    struct queue queue = {repository, terms, .check = check};
    int worst = STATUS_DONE;
    for (size_t i = 0; i < names->count; i++) {
        json_t *outcome = json_pack("{s:o}", "name", json_bytes(names->items[i]));
        json_array_append_new(outcomes, outcome);
        int status = take_turn(&queue, names->items[i], outcome);
        worst = status > worst ? status : worst;
    }
    return worst;
}

static void add_row(struct table *table, const json_t *outcome)
{
    const char *result = json_peek_text(outcome, "result");
    bool conflicts = json_array_size(json_object_get(outcome, "conflicts")) > 0;
    bool has_moved = !json_equal(json_object_get(outcome, "old"), json_object_get(outcome, "new"));
    table_add_member(table, outcome, "name");
    table_add(table, conflicts ? "conflict" : result);
    table_printf(table, "%.12s", has_moved ? json_peek_text(outcome, "new") : "");
    table_add_member(table, outcome, "log");
}

void queue_print_summary(const json_t *outcomes)
{
    CLEANUP(table_done) struct table table = table_with_headings("NAME\tRESULT\tCOMMIT\tLOG");
    size_t landed = 0;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        add_row(&table, json_array_get(outcomes, i));
        landed += !json_object_get(json_array_get(outcomes, i), "error");
    }
    putchar('\n');
    table_print(&table);
    text_print(stdout, "%zu of %zu are merged.\n", landed, json_array_size(outcomes));
}
