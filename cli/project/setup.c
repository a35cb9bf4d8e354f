#include "cli/worktree/setup_run.h"

#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/token/mint.h"
#include "policy/pattern/name.h"

static const struct flag flags[] = {
    {"--again", FLAG_SWITCH, NULL, "run it even if these inputs have a result, and replace that"},
    {"--shared-only", FLAG_SWITCH, NULL, "run nothing in the worktree itself"},
    {"--deny", FLAG_LIST, "RIGHT", "take a right away from a run in the worktree itself"},
    {"--memory", FLAG_TEXT, "SIZE", "bound the memory of such a run"},
    {"--pids", FLAG_NUMBER, "N", "bound its processes and threads"},
    {"--cpu", FLAG_TEXT, "N", "bound its processors"},
    {0},
};

static const char *const results[][2] = {
    [SETUP_UP_TO_DATE] = {"up_to_date", "has the result for its inputs"},
    [SETUP_SHARED] = {"shared", "has the shared result"},
    [SETUP_OWN] = {"own", "has a result of its own"},
    [SETUP_LEFT_OUT] = {"left_out", "has no result"},
};

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    if (name_check_worktree(name, err) < 0 ||
        repo_context_open(arguments, REPO_READ, &repository, err) < 0 ||
        repo_open_worktree(&repository, name, &worktree, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *restrictions = mint_request_from_flags(arguments, "");
    struct setup_terms terms = {.shared_only = arguments_have(arguments, "--shared-only"),
                                .again = arguments_have(arguments, "--again"),
                                .restrictions = restrictions};
    enum setup_result result = SETUP_NONE;
    if (setup_ensure(&repository, name, worktree, &terms, &result, err) < 0)
        return -1;
    if (result == SETUP_NONE)
        return error_set(err, ERR_USAGE,
                         "there is nothing to set up: that takes a linked worktree, and a trusted "
                         "writ.json with \"setup\" or a go.mod");

    CLEANUP(json_free)
    json_t *document =
        json_pack("{s:o, s:s}", "name", json_bytes(name), "result", results[result][0]);
    if (!output_json(arguments, document))
        output_line(stdout, "%s %s", name, results[result][1]);
    return STATUS_DONE;
}

const struct verb verb_setup = {
    .name = "setup",
    .summary = "Give a worktree the result of writ.json's setup",
    .details =
        "A run does this by itself when it needs to. The result is shared if the worktree's\n"
        "inputs are those of its base. Otherwise setup runs in the worktree.\n",
    .examples = "writ setup api\n"
                "writ setup api --again\n",
    .syntax = {"NAME", 1, 1, .flags = {flags, repo_flags}},
    .leaves_files = true,
    .run = run,
};
