#include "git/publish/expectation.h"

#include <string.h>

#include "base/alloc.h"
#include "git/repo/history.h"
#include "git/repo/optional.h"

/* There can be several, and a merge of the two would undo what the tip lacks of any. */
static int read_forks(const struct git *git, const char *other, const char *tip,
                      struct strings *out, struct error *err)
{
    CLEANUP(buf_done) struct buf forks = {0};
    bool has_none = false;
    if (other && tip &&
        git_run(git, GIT_ARGS("merge-base", "--all", other, tip),
                (struct git_io){.output = &forks, .said_no = &has_none}, err) < 0)
        return -1;
    struct span rest = buf_span(&forks);
    for (struct span line; span_next(&rest, '\n', &line) && line.len > 0;)
        strings_add_span(out, line);
    return 0;
}

/* Where the histories have nothing in common, every difference from the old tip is the worker's. */
static int take_in(const struct git *git, const char *fork, struct expected_tree *expected,
                   struct error *err)
{
    CLEANUP(string_free) char *before = xstrdup_optional(expected->commit);
    CLEANUP(string_free) char *shared = NULL;
    if (before && git_ask(git, GIT_ARGS("merge-base", before, fork), &shared, err) < 0)
        return -1;
    if (before && (!shared || strcmp(shared, fork) == 0))
        return 0;
    optional_set(&expected->anchor, fork);
    optional_set(&expected->commit, fork);
    if (optional_equal(shared, before))
        return 0;

    /* A conflict leaves markers in the tree, so resolving it counts as a change. */
    CLEANUP(string_free) char *tree = NULL;
    if (git_ask(git, GIT_ARGS("merge-tree", "--write-tree", "--no-messages", before, fork), &tree,
                err) < 0)
        return -1;
    if (!tree || !refs_is_object_id(span_of(tree)))
        return error_set(err, ERR_SYSTEM, "git merge-tree gave no tree");
    string_free(&expected->commit);
    return history_graft(git, tree, before, fork, &expected->commit, err);
}

static int take_in_all(const struct git *git, const struct strings *forks,
                       const struct strings *held, struct expected_tree *expected,
                       struct error *err)
{
    for (size_t i = 0; i < forks->count; i++)
        if (!strings_contain(held, forks->items[i]) &&
            take_in(git, forks->items[i], expected, err) < 0)
            return -1;
    return 0;
}

/*
 * On an earlier part of the base, the same files are other changes to a merge: what the old tip had
 * from the base would pass for the branch's own. So would all files of an unrelated old tip.
 */
static int add_regrafted(const struct quarantine *quarantine, const struct proposal *move,
                         const struct strings *held, const struct strings *forks,
                         struct changes *net, struct error *err)
{
    bool is_regrafted = move->old && held->count == 0 && forks->count > 0;
    for (size_t i = 0; i < held->count && !is_regrafted; i++) {
        bool is_kept = strings_contain(forks, held->items[i]);
        if (!is_kept &&
            quarantine_is_ancestor(quarantine, held->items[i], move->new, &is_kept, err) < 0)
            return -1;
        is_regrafted = !is_kept;
    }
    if (!is_regrafted)
        return 0;
    CLEANUP(expectation_done) struct expected_tree from_base = {0};
    if (take_in_all(&quarantine->git, forks, &(struct strings){0}, &from_base, err) < 0)
        return -1;
    return changes_between(&quarantine->git, from_base.commit, move->new, net, err);
}

int expectation_find(const struct quarantine *quarantine, const struct proposal *move,
                     struct expected_tree *out, struct changes *net, struct error *err)
{
    const struct git *git = &quarantine->git;
    CLEANUP(strings_done) struct strings trunk = {0};
    CLEANUP(strings_done) struct strings forks = {0};
    CLEANUP(strings_done) struct strings held = {0};
    *out = (struct expected_tree){xstrdup_optional(move->old), xstrdup_optional(move->old)};
    if (quarantine->only_adds) {
        changes_copy(&quarantine->changes, NULL, net);
        return 0;
    }
    if (read_forks(git, move->trunk, move->new, &trunk, err) < 0 ||
        read_forks(git, move->base, move->new, &forks, err) < 0 ||
        read_forks(git, move->base, move->old, &held, err) < 0 ||
        take_in_all(git, &trunk, &held, out, err) < 0 ||
        take_in_all(git, &forks, &held, out, err) < 0 ||
        changes_between(git, out->commit, move->new, net, err) < 0)
        return -1;
    return add_regrafted(quarantine, move, &held, &forks, net, err);
}

void expectation_done(struct expected_tree *expectation)
{
    string_free(&expectation->commit);
    string_free(&expectation->anchor);
}
