#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/worktree/removal.h"

static const struct flag flags[] = {
    {"--force", FLAG_SWITCH, NULL, "end its runs, and remove it whatever work it holds"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "name", json_bytes(name));
    if (repo_context_open(arguments, REPO_CHANGE, &repository, err) < 0 ||
        repo_remove_worktree(&repository, name, arguments_have(arguments, "--force"),
                             arguments_have(arguments, "--json"), document, err) < 0)
        return -1;
    output_json(arguments, document);
    return STATUS_DONE;
}

const struct verb verb_worktree_rm = {
    .name = "worktree rm",
    .summary = "Remove a worktree, its writ/NAME branch and its state",
    .details = "Refuses while a run is live, or work is uncommitted, unpublished or unmerged.\n"
               "With --force, such commits are kept under refs/writ/kept/.\n"
               "Ignored and uncommitted files are kept for `writ undo`.\n",
    .examples = "writ worktree rm api\n"
                "writ worktree rm api --force && git log --glob=refs/writ/kept\n",
    .syntax = {"NAME", 1, 1, .flags = {flags, repo_flags}},
    .leaves_files = true,
    .run = run,
};
