#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/worktree/receipts.h"
#include "cli/worktree/report.h"

static const struct flag flags[] = {
    {"--all", FLAG_SWITCH, NULL, "every worktree that a run has worked in"},
    {0},
};

static void print_move(const char *name, const struct branch_move *move)
{
    const char *base = refs_short_name(move->source);
    size_t count = move->origins.count;
    if (move->kind == MOVE_NOTHING)
        text_print(stdout, "%s is up to date with %s.\n", name, base);
    else if (move->kind == MOVE_MERGE)
        text_print(stdout, "Merged %s into %s, since a rebase would drop its merges (%.12s).\n",
                   base, name, move->new);
    else if (count == 0)
        text_print(stdout, "Moved %s up to %s (%.12s).\n", name, base, move->new);
    else
        text_print(stdout, "Rebased %zu commit%s of %s onto %s (%.12s).\n", count,
                   output_plural(count), name, base, move->new);
    fflush(stdout);
}

/* Appends the worktree's result to `results`, and gives an exit status. */
static int update(struct repo_context *repository, const struct arguments *arguments,
                  const char *name, json_t *results)
{
    struct error err;
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(branch_move_done) struct branch_move move = {0};
    bool failed = repo_open_worktree(repository, name, &worktree, &err) < 0 ||
                  repo_require_idle(repository, name, false, &err) < 0 ||
                  manage_update(worktree, receipts_issuer(repository), &move, &err) < 0;
    if (failed)
        error_format_context(&err, "cannot update %s", name);
    else if (!arguments_have(arguments, "--json"))
        print_move(name, &move);

    json_t *result = json_pack("{s:o}", "name", json_bytes(name));
    report_add_move(result, &move, failed ? &err : NULL);
    json_array_append_new(results, result);
    return failed ? output_failure(&err, false) : STATUS_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool all = arguments_have(arguments, "--all");
    if (all == (arguments->operands.count > 0))
        return error_set(
            err, ERR_USAGE,
            "give either a worktree's name or --all\n  see: writ worktree update --help");
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(strings_done) struct strings names = {0};
    if (repo_context_open(arguments, REPO_CHANGE, &repository, err) < 0)
        return -1;
    strings_add_all(&names, &arguments->operands);
    if (all && repo_list_workers(&repository, &names, err) < 0)
        return -1;

    int status = STATUS_DONE;
    json_t *results = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "worktrees", results);
    for (size_t i = 0; i < names.count; i++) {
        int own = update(&repository, arguments, names.items[i], results);
        status = own > status ? own : status;
    }
    if (!output_json(arguments, all ? document : json_array_get(results, 0)) &&
        json_array_size(results) == 0)
        puts("No worktree to update.");
    return status;
}

const struct verb verb_worktree_update = {
    .name = "worktree update",
    .summary = "Rebase a worktree onto its base",
    .details = "The base's changes arrive even in files that the worker may not read or write.\n"
               "Uncommitted work and receipts carry over. A conflict changes nothing.\n",
    .examples = "writ worktree update api\n"
                "writ worktree merge api --rm && writ worktree update --all\n",
    .syntax = {"[NAME]", 0, 1, .flags = {flags, repo_flags}},
    .run = run,
};
