#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/merge/queue.h"
#include "cli/token/mint.h"

static const struct flag flags[] = {
    {"--all", FLAG_SWITCH, NULL, "every worktree that a run has worked in"},
    {"--check", FLAG_TEXT, "LINE", "what must pass on each result; default: writ.json's check"},
    {"--no-check", FLAG_SWITCH, NULL, "run neither a check nor git's hooks"},
    {"--allow", FLAG_LIST, "RIGHT", "give the check and the hooks one more right"},
    {"--timeout", FLAG_DURATION, "TIME", "fail a check that takes longer; default: 1h"},
    {"--squash", FLAG_SWITCH, NULL, "land each branch as one commit"},
    {"--published", FLAG_SWITCH, NULL, "merge even if other work is uncommitted or unpublished"},
    {"--rm", FLAG_SWITCH, NULL, "remove each worktree that has landed"},
    {0},
};

static int check_flags(const struct arguments *arguments, struct error *err)
{
    const char *check = arguments_text(arguments, "--check");
    if (arguments_have(arguments, "--all") == (arguments->operands.count > 0))
        return error_set(
            err, ERR_USAGE,
            "give either worktrees' names or --all\n  see: writ worktree merge --help");
    if (check && span_trim(span_of(check)).len == 0)
        return error_set(err, ERR_USAGE, "--check is empty; to run none, use --no-check");
    for (const char *const *flag = LIST("--check", "--allow", "--timeout"); *flag; flag++)
        if (arguments_have(arguments, "--no-check") && arguments_have(arguments, *flag))
            return error_set(err, ERR_USAGE, "%s has no effect with --no-check", *flag);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool all = arguments_have(arguments, "--all");
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(strings_done) struct strings names = {0};
    strings_add_all(&names, &arguments->operands);
    if (check_flags(arguments, err) < 0 ||
        repo_context_open(arguments, REPO_CHANGE, &repository, err) < 0 ||
        (all && repo_list_workers(&repository, &names, err) < 0))
        return -1;

    CLEANUP(json_free) json_t *fields = mint_request_from_flags(arguments, "");
    struct queue_terms terms = {.check = arguments_text(arguments, "--check"),
                                .no_check = arguments_have(arguments, "--no-check"),
                                .timeout_ms = arguments_number(arguments, "--timeout", 0),
                                .fields = fields,
                                .squash = arguments_have(arguments, "--squash"),
                                .published_only = arguments_have(arguments, "--published"),
                                .removes = arguments_have(arguments, "--rm"),
                                .needs_idle = all,
                                .quiet = arguments_have(arguments, "--json")};
    json_t *outcomes = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "worktrees", outcomes);
    int status = queue_merge(&repository, &names, &terms, outcomes, err);
    bool is_list = all || names.count > 1;
    if (status < 0 || output_json(arguments, is_list ? document : json_array_get(outcomes, 0)))
        return status;
    if (names.count == 0)
        puts("No worktree to merge.");
    else if (is_list)
        queue_print_summary(outcomes);
    return status;
}

const struct verb verb_worktree_merge = {
    .name = "worktree merge",
    .summary = "Merge worktrees' branches into their base, each only if it passes",
    .details = "Each branch is merged with the base as it then is, and the check and git's hooks\n"
               "run on that result in a sandbox. A failure, a conflict, or uncommitted work in\n"
               "the way changes nothing, and does not stop the others.\n",
    .examples = "writ worktree merge --all --rm\n"
                "writ worktree merge api web --check 'make test' --squash\n",
    .syntax = {"[NAME...]", 0, OPERANDS_UNLIMITED, .flags = {flags, repo_flags}},
    .leaves_files = true,
    .run = run,
};
