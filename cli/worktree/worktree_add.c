#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/local_git.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/worktree/repo_context.h"
#include "cli/worktree/setup_run.h"
#include "executor/workspace/provision.h"
#include "policy/pattern/name.h"

static const struct flag flags[] = {
    {"--from", FLAG_TEXT, "REF", "start at this commit; a local branch also becomes the base"},
    {0},
};

/* Asks git where the user is, so that HEAD means what it means to them. */
static int resolve_start(const struct arguments *arguments, char **out, struct error *err)
{
    const char *ref = arguments_text(arguments, "--from");
    const char *repo = arguments_text(arguments, "--repo");
    if (!ref)
        return 0;
    CLEANUP(string_free) char *peeled = xasprintf("%s^{commit}", ref);
    CLEANUP(buf_done) struct buf commit = {0};
    CLEANUP(buf_done) struct buf name = {0};
    if (local_git_run(repo ? repo : ".",
                      GIT_ARGS("rev-parse", "--verify", "--end-of-options", peeled), &commit,
                      err) < 0 ||
        local_git_run(
            repo ? repo : ".",
            GIT_ARGS("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref),
            &name, err) < 0)
        return error_set(err, ERR_USAGE, "--from \"%s\" names no commit: %s", ref, err->message);
    if (!refs_is_object_id(span_trim(buf_span(&commit))))
        return error_set(err, ERR_USAGE, "--from \"%s\" names no commit", ref);
    bool is_branch = span_starts_with(buf_span(&name), REFS_BRANCHES);
    *out = span_dup(span_trim(buf_span(is_branch ? &name : &commit)));
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    if (strcmp(name, ".") == 0)
        return error_set(err, ERR_USAGE, "\".\" is the main checkout; choose another name");
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(string_free) char *start = NULL;
    if (name_check_worktree(name, err) < 0 ||
        repo_context_open(arguments, REPO_CHANGE, &repository, err) < 0 ||
        resolve_start(arguments, &start, err) < 0)
        return -1;
    struct worktree_options options = repo_worktree_options(&repository, name);
    options.from = start;
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    enum setup_result setup = SETUP_NONE;
    if (worktree_open(&options, &worktree, err) < 0 ||
        setup_ensure(&repository, name, worktree, &(struct setup_terms){.shared_only = true},
                     &setup, err) < 0 ||
        provision_ahead(worktree, repository.writ_home, repository.backend, err) < 0)
        return -1;

    const char *root = worktree_layout(worktree)->root;
    CLEANUP(json_free)
    json_t *document = json_pack("{s:o, s:o}", "name", json_bytes(name), "path", json_bytes(root));
    if (!output_json(arguments, document))
        output_line(stdout, "%s", root);
    return STATUS_DONE;
}

const struct verb verb_worktree_add = {
    .name = "worktree add",
    .summary = "Make a worktree ahead of its first run, and print its path",
    .details = "The worktree is REPO.worktrees/NAME, on the branch writ/NAME. One that exists is\n"
               "left as it is. --from is refused if the worktree or its branch exists.\n",
    .examples = "writ worktree add api\n"
                "cd \"$(writ worktree add fix --from release)\"\n",
    .syntax = {"NAME", 1, 1, .flags = {flags, repo_flags}},
    .leaves_files = true,
    .run = run,
};
