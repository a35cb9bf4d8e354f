#include "base/text.h"
#include "cli/output.h"
#include "cli/verb.h"
#include "cli/worktree_changes.h"

static const struct flag flags[] = {
    {"--published", FLAG_SWITCH, NULL, "merge even if other work is uncommitted or unpublished"},
    {"--rm", FLAG_SWITCH, NULL, "remove the worktree afterwards"},
    {0},
};

static void print_landing(const struct landing *landing)
{
    const char *base = refs_short_name(landing->branch);
    const char *branch = refs_short_name(landing->source);
    if (landing->kind == LANDING_NOTHING)
        text_print(stdout, "%s already has all of %s.\n", base, branch);
    else
        text_print(stdout, "Merged %s into %s (%s, %.12s).\n", branch, base,
                   landing->kind == LANDING_MERGE ? "merge commit" : "fast-forward", landing->new);
    fflush(stdout);
}

static int merge(struct desk *desk, const struct arguments *arguments, struct landing *landing,
                 struct error *err)
{
    const char *name = arguments->operands.items[0];
    struct worktree_options options = desk_options(desk, name);
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    if (desk_hold(desk, name, &worktree, err) < 0)
        return -1;
    if ((arguments_have(arguments, "--rm") && desk_require_idle(desk, name, false, err) < 0) ||
        upkeep_merge(worktree, &options, arguments_have(arguments, "--published"),
                     desk_notary(desk), landing, err) < 0)
        return error_wrap(err, "cannot merge %s", name);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    bool json = arguments_have(arguments, "--json");
    CLEANUP(desk_done) struct desk desk = {0};
    CLEANUP(landing_done) struct landing landing = {0};
    if (desk_open(arguments, DESK_CHANGE, &desk, err) < 0)
        return -1;
    CLEANUP(json_free)
    json_t *document = json_pack("{s:o, s:b}", "name", json_bytes(name), "removed", false);
    int result = merge(&desk, arguments, &landing, err);
    desk_put_landing(document, &landing, result < 0 ? err : NULL);
    if (result == 0 && !json)
        print_landing(&landing);
    if (result == 0 && arguments_have(arguments, "--rm") &&
        (result = desk_remove(&desk, name, false, json, document, err)) < 0)
        json_put(document, "message", json_bytes(err->message));
    output_json(arguments, document);
    return result < 0 ? output_failure(err, false) : STATUS_DONE;
}

const struct verb verb_worktree_merge = {
    .name = "worktree merge",
    .summary = "Merge a worktree's branch into its base",
    .details = "Fast-forwards if it can, and otherwise makes a merge commit. A conflict, or\n"
               "uncommitted work in the way where the base is checked out, changes nothing.\n",
    .examples = "writ worktree merge api\n"
                "writ verify main..writ/api && writ worktree merge api --rm\n",
    .syntax = {"NAME", 1, 1, .flags = {flags, desk_flags}},
    .leaves_files = true,
    .run = run,
};
