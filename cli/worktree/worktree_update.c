#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/worktree/worktree_changes.h"

static const struct flag flags[] = {
    {"--all", FLAG_SWITCH, NULL, "every worktree that a run has worked in"},
    {0},
};

static void print_landing(const char *name, const struct landing *landing)
{
    const char *base = refs_short_name(landing->source);
    size_t count = landing->origins.count;
    if (landing->kind == LANDING_NOTHING)
        text_print(stdout, "%s is up to date with %s.\n", name, base);
    else if (landing->kind == LANDING_MERGE)
        text_print(stdout, "Merged %s into %s, since a rebase would drop its merges (%.12s).\n",
                   base, name, landing->new);
    else if (count == 0)
        text_print(stdout, "Moved %s up to %s (%.12s).\n", name, base, landing->new);
    else
        text_print(stdout, "Rebased %zu commit%s of %s onto %s (%.12s).\n", count,
                   output_plural(count), name, base, landing->new);
    fflush(stdout);
}

/* Appends the worktree's result to `results`, and gives an exit status. */
static int update(struct desk *desk, const struct arguments *arguments, const char *name,
                  json_t *results)
{
    struct error err;
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(landing_done) struct landing landing = {0};
    bool failed = desk_hold(desk, name, &worktree, &err) < 0 ||
                  desk_require_idle(desk, name, false, &err) < 0 ||
                  upkeep_update(worktree, desk_notary(desk), &landing, &err) < 0;
    if (failed)
        error_format_context(&err, "cannot update %s", name);
    else if (!arguments_have(arguments, "--json"))
        print_landing(name, &landing);

    json_t *result = json_pack("{s:o}", "name", json_bytes(name));
    desk_put_landing(result, &landing, failed ? &err : NULL);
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
    CLEANUP(desk_done) struct desk desk = {0};
    CLEANUP(strings_done) struct strings names = {0};
    if (desk_open(arguments, DESK_CHANGE, &desk, err) < 0)
        return -1;
    strings_add_all(&names, &arguments->operands);
    if (all && desk_list_workers(&desk, &names, err) < 0)
        return -1;

    int status = STATUS_DONE;
    json_t *results = json_array();
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "worktrees", results);
    for (size_t i = 0; i < names.count; i++) {
        int own = update(&desk, arguments, names.items[i], results);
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
    .syntax = {"[NAME]", 0, 1, .flags = {flags, desk_flags}},
    .run = run,
};
