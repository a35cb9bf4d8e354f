#include "git/repo/history.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "git/repo/optional.h"

/* Git walks commits from the newest, so an old date would send it through the whole history. */
#define NOBODY "Writ <> 4000000000 +0000"

#define FIND_OBJECT(name) GIT_ARGS("rev-parse", "--verify", name)
#define WRITE_COMMIT GIT_ARGS("hash-object", "-t", "commit", "-w", "--stdin")
#define READ_COMMIT(id) GIT_ARGS("cat-file", "commit", id)

/* git_ask, where the answer must be an object's id. */
static int take_id(const struct git *git, const char *const arguments[], struct span input,
                   char **out, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    if (git_run(git, arguments, (struct git_io){.input = input, .output = &output}, err) < 0)
        return -1;
    struct span id = span_trim(buf_span(&output));
    if (!refs_is_object_id(id))
        return error_set(err, ERR_SYSTEM, "git %s named no object", arguments[0]);
    *out = span_dup(id);
    return 0;
}

int history_tree_of(const struct git *git, const char *object, char **out, struct error *err)
{
    CLEANUP(string_free) char *name = xasprintf("%s^{tree}", object);
    return take_id(git, FIND_OBJECT(name), span_of(""), out, err);
}

/* history_tree_of for several, in one process. */
static int trees_of(const struct git *git, const char *const objects[], struct strings *out,
                    struct error *err)
{
    CLEANUP(buf_done) struct buf names = {0};
    CLEANUP(buf_done) struct buf ids = {0};
    size_t count = 0;
    for (; objects[count]; count++)
        buf_printf(&names, "%s^{tree}\n", objects[count]);
    if (git_run(git, GIT_ARGS("cat-file", "--batch-check=%(objectname)"),
                (struct git_io){.input = buf_span(&names), .output = &ids}, err) < 0)
        return -1;
    struct span rest = buf_span(&ids);
    for (struct span id; span_next(&rest, '\n', &id) && refs_is_object_id(id);)
        strings_add_span(out, id);
    if (out->items && out->count == count)
        return 0;
    return error_set(err, ERR_SYSTEM, "git cannot find the tree of a commit");
}

static int write_commit(const struct git *git, struct span text, char **out, struct error *err)
{
    return take_id(git, WRITE_COMMIT, text, out, err);
}

int history_graft(const struct git *git, const char *tree, const char *parent, const char *second,
                  char **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "tree %s\nparent %s\n", tree, parent);
    if (second)
        buf_printf(&text, "parent %s\n", second);
    buf_add_text(&text, "author " NOBODY "\ncommitter " NOBODY "\n\n");
    return write_commit(git, buf_span(&text), out, err);
}

static int merge_commits(const struct git *git, const char *ours, const char *theirs, char **tree,
                         struct strings *conflicts, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    bool conflicted = false;
    if (git_run(git,
                GIT_ARGS("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours,
                         theirs),
                (struct git_io){.output = &output, .said_no = &conflicted}, err) < 0)
        return -1;
    struct span rest = buf_span(&output);
    struct span id;
    if (!span_next(&rest, '\0', &id) || !refs_is_object_id(id))
        return error_set(err, ERR_SYSTEM, "git cannot merge %s and %s", ours, theirs);
    for (struct span path; span_next(&rest, '\0', &path) && path.len > 0;)
        strings_add_span(conflicts, path);
    *tree = conflicted ? NULL : span_dup(id);
    return 0;
}

int history_merge_trees(const struct git *git, const char *ancestor, const char *ours,
                        const char *theirs, char **out, struct strings *conflicts,
                        struct error *err)
{
    CLEANUP(strings_done) struct strings trees = {0};
    CLEANUP(string_free) char *left = NULL;
    CLEANUP(string_free) char *right = NULL;
    if (trees_of(git, LIST(ours, theirs), &trees, err) < 0 ||
        history_graft(git, trees.items[0], ancestor, NULL, &left, err) < 0 ||
        history_graft(git, trees.items[1], ancestor, NULL, &right, err) < 0)
        return -1;
    return merge_commits(git, left, right, out, conflicts, err);
}

int history_fork_point(const struct git *git, const char *base, const char *tip, char **out,
                       struct error *err)
{
    if (git_ask(git, GIT_ARGS("merge-base", base, tip), out, err) < 0)
        return -1;
    return *out ? 0 : error_set(err, ERR_CONFLICT, "it has no history in common with its base");
}

int history_count(const struct git *git, const char *base, const char *tip, int64_t *ahead,
                  int64_t *behind, struct error *err)
{
    CLEANUP(string_free) char *range = xasprintf("%s...%s", base, tip);
    CLEANUP(string_free) char *line = NULL;
    if (git_ask(git, GIT_ARGS("rev-list", "--left-right", "--count", range), &line, err) < 0)
        return -1;
    struct span right = span_of(line ? line : "");
    struct span left;
    if (!span_next(&right, '\t', &left) || !text_to_number(left, INT64_MAX, behind) ||
        !text_to_number(right, INT64_MAX, ahead))
        return error_set(err, ERR_SYSTEM, "git did not count the commits of %s", range);
    return 0;
}

int history_has_merge(const struct git *git, const char *base, const char *tip, bool *out,
                      struct error *err)
{
    CLEANUP(string_free) char *merge = NULL;
    if (git_ask(git, GIT_ARGS("rev-list", "--merges", "-1", tip, "--not", base), &merge, err) < 0)
        return -1;
    *out = merge != NULL;
    return 0;
}

/* Appends a line "COMMIT PARENT..." for each commit of `tip` whose patch `base` lacks. */
static int list_novel(const struct git *git, const char *base, const char *tip, struct buf *out,
                      struct error *err)
{
    CLEANUP(string_free) char *range = xasprintf("%s...%s", base, tip);
    return git_run(git,
                   GIT_ARGS("rev-list", "--reverse", "--topo-order", "--cherry-pick",
                            "--right-only", "--parents", range),
                   (struct git_io){.output = out}, err);
}

/* Either merging it would change nothing, or one of the base's commits is its whole patch. */
static int is_squashed(const struct git *git, const char *base, const char *tip, const char *fork,
                       bool *out, struct error *err)
{
    enum { BEFORE, AFTER, NOW };
    CLEANUP(strings_done) struct strings trees = {0};
    CLEANUP(string_free) char *merged = NULL;
    CLEANUP(string_free) char *squash = NULL;
    CLEANUP(strings_done) struct strings conflicts = {0};
    CLEANUP(buf_done) struct buf novel = {0};
    if (trees_of(git, LIST(fork, tip, base), &trees, err) < 0 ||
        merge_commits(git, base, tip, &merged, &conflicts, err) < 0)
        return -1;
    if (!merged && (history_graft(git, trees.items[AFTER], fork, NULL, &squash, err) < 0 ||
                    list_novel(git, base, squash, &novel, err) < 0))
        return -1;
    /* Commits that cancel out change nothing either, but nobody has merged them. */
    *out = !optional_equal(trees.items[BEFORE], trees.items[AFTER]) &&
           (optional_equal(merged, trees.items[NOW]) || (!merged && novel.len == 0));
    return 0;
}

int history_is_absorbed(const struct git *git, const char *base, const char *tip, bool *out,
                        struct error *err)
{
    CLEANUP(string_free) char *fork = NULL;
    CLEANUP(buf_done) struct buf novel = {0};
    *out = false;
    if (history_fork_point(git, base, tip, &fork, err) < 0)
        return err->code == ERR_CONFLICT ? 0 : -1;
    if (list_novel(git, base, tip, &novel, err) < 0)
        return -1;
    *out = novel.len == 0;
    return *out ? 0 : is_squashed(git, base, tip, fork, out, err);
}

static int advance(const struct git *git, const struct buf *text, struct rewrite *rewrite,
                   struct error *err)
{
    string_free(&rewrite->tip);
    return write_commit(git, buf_span(text), &rewrite->tip, err);
}

static const char *compared(const struct rewrite *rewrite, const char *base)
{
    return rewrite->stand_in ? rewrite->stand_in : base;
}

int history_merge(const struct git *git, const char *ours, const char *theirs, const char *message,
                  struct rewrite *rewrite, struct error *err)
{
    CLEANUP(string_free) char *tree = NULL;
    if (merge_commits(git, compared(rewrite, ours), theirs, &tree, &rewrite->conflicts, err) < 0)
        return -1;
    if (!tree) {
        string_free(&rewrite->tip);
        return 0;
    }
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "tree %s\nparent %s\nparent %s\nauthor %s\ncommitter %s\n\n%s\n", tree, ours,
               theirs, rewrite->identity, rewrite->identity, message);
    if (advance(git, &text, rewrite, err) < 0)
        return -1;
    refs_add(&rewrite->origins, rewrite->tip, ORIGIN_NONE);
    return 0;
}

static int print_range(const struct git *git, const char *format, const char *tip, const char *base,
                       struct buf *out, struct error *err)
{
    return git_run(git,
                   GIT_ARGS("rev-list", "--reverse", "--topo-order", "--no-commit-header",
                            "--date=raw", format, tip, "--not", base),
                   (struct git_io){.output = out}, err);
}

/*
 * Appends the first commit's author, and then the messages. It passes over merges, and over what an
 * earlier squash has told of, unless that is all.
 */
static int describe_squash(const struct git *git, const char *base, const char *tip,
                           const struct rewrite *rewrite, struct buf *out, struct error *err)
{
    CLEANUP(buf_done) struct buf told = {0};
    CLEANUP(buf_done) struct buf listing = {0};
    if (print_range(git, "--format=%B", base, tip, &told, err) < 0 ||
        print_range(git, "--format=%x00%P%n%an <%ae> %ad%n%B", tip, base, &listing, err) < 0)
        return -1;
    struct span rest = buf_span(&listing);
    bool has_author = false;
    for (struct span message, parents, author; span_next(&rest, '\0', &message);) {
        if (!span_next(&message, '\n', &parents) || !span_next(&message, '\n', &author))
            continue;
        CLEANUP(string_free) char *text = span_dup(span_trim(message));
        CLEANUP(string_free) char *lines = xconcat("\n", text, "\n");
        bool is_told =
            text_starts_with(buf_text(&told), lines + 1) || strstr(buf_text(&told), lines);
        if ((memchr(parents.data, ' ', parents.len) || is_told) && (has_author || rest.len > 0))
            continue;
        if (!has_author)
            buf_printf(out, "author %.*s\ncommitter %s\n", (int)author.len, author.data,
                       rewrite->identity);
        has_author = true;
        buf_add_text(out, lines);
    }
    return 0;
}

int history_squash(const struct git *git, const char *base, const char *tip,
                   struct rewrite *rewrite, struct error *err)
{
    CLEANUP(string_free) char *tree = NULL;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf commits = {0};
    CLEANUP(refs_done) struct refs earlier = rewrite->origins;
    rewrite->origins = (struct refs){0};
    string_free(&rewrite->tip);
    const char *known = compared(rewrite, base);
    if (merge_commits(git, known, tip, &tree, &rewrite->conflicts, err) < 0)
        return -1;
    if (!tree)
        return 0;
    buf_printf(&text, "tree %s\nparent %s\n", tree, base);
    if (describe_squash(git, known, tip, rewrite, &text, err) < 0 ||
        print_range(git, "--format=%H", tip, known, &commits, err) < 0 ||
        advance(git, &text, rewrite, err) < 0)
        return -1;
    struct span rest = buf_span(&commits);
    for (struct span id; span_next(&rest, '\n', &id) && id.len > 0;) {
        CLEANUP(string_free) char *commit = span_dup(id);
        rewrite_inherit(rewrite, rewrite->tip, commit, &earlier);
    }
    return 0;
}

/* Keeps the author, the encoding and the message. A signature would no longer hold. */
static int copy_commit(const struct git *git, const char *commit, const char *tree,
                       struct rewrite *rewrite, struct error *err)
{
    CLEANUP(buf_done) struct buf old = {0};
    if (git_run(git, READ_COMMIT(commit), (struct git_io){.output = &old}, err))
        return -1;
    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "tree %s\nparent %s\n", tree, rewrite->tip);
    struct span rest = buf_span(&old);
    for (struct span line; span_next(&rest, '\n', &line) && line.len > 0;) {
        if (span_starts_with(line, "committer "))
            buf_printf(&text, "committer %s\n", rewrite->identity);
        else if (span_starts_with(line, "author ") || span_starts_with(line, "encoding "))
            buf_printf(&text, "%.*s\n", (int)line.len, line.data);
    }
    buf_add_char(&text, '\n');
    buf_add(&text, rest.data, rest.len);
    if (advance(git, &text, rewrite, err) < 0)
        return -1;
    refs_add(&rewrite->origins, rewrite->tip, commit);
    return 0;
}

/* *onto is the tree of the rewrite's tip, before and after. */
static int replay(const struct git *git, const char *commit, const char *parent, char **onto,
                  struct rewrite *rewrite, struct error *err)
{
    CLEANUP(string_free) char *ours = NULL;
    CLEANUP(string_free) char *tree = NULL;
    git_start_ahead(git, READ_COMMIT(commit));
    if (history_graft(git, *onto, parent, NULL, &ours, err) < 0)
        return -1;
    git_start_ahead(git, WRITE_COMMIT);
    if (merge_commits(git, ours, commit, &tree, &rewrite->conflicts, err) < 0)
        return -1;
    if (!tree) {
        string_free(&rewrite->tip);
        return 0;
    }
    /* As with git, a commit that was empty from the start stays. */
    bool had_changes = false;
    if (optional_equal(tree, *onto) &&
        git_run(git, GIT_ARGS("diff-tree", "--quiet", parent, commit),
                (struct git_io){.said_no = &had_changes}, err) < 0)
        return -1;
    optional_set(onto, tree);
    return had_changes ? 0 : copy_commit(git, commit, tree, rewrite, err);
}

int history_rebase(const struct git *git, const char *base, const char *tip,
                   struct rewrite *rewrite, struct error *err)
{
    CLEANUP(buf_done) struct buf novel = {0};
    CLEANUP(string_free) char *onto = NULL;
    CLEANUP(string_free) char *name = xconcat(base, "^{tree}");
    git_start_ahead(git, FIND_OBJECT(name));
    if (list_novel(git, base, tip, &novel, err) < 0 ||
        (novel.len > 0 && history_tree_of(git, base, &onto, err) < 0))
        return -1;
    optional_set(&rewrite->tip, base);
    struct span rest = buf_span(&novel);
    for (struct span line, id;
         rewrite->tip && span_next(&rest, '\n', &line) && span_next(&line, ' ', &id);) {
        CLEANUP(string_free) char *commit = span_dup(id);
        CLEANUP(string_free) char *parent = span_dup(line);
        int result = replay(git, commit, parent, &onto, rewrite, err);
        git_dismiss(git);
        if (result < 0)
            return -1;
    }
    return 0;
}

void rewrite_inherit(struct rewrite *rewrite, const char *made, const char *replaced,
                     const struct refs *earlier)
{
    size_t before = rewrite->origins.count;
    for (size_t i = 0; i < earlier->count; i++)
        if (strcmp(earlier->items[i].name, replaced) == 0)
            refs_add(&rewrite->origins, made, earlier->items[i].value);
    if (rewrite->origins.count == before)
        refs_add(&rewrite->origins, made, replaced);
}

void rewrite_done(struct rewrite *rewrite)
{
    string_free(&rewrite->identity);
    string_free(&rewrite->stand_in);
    string_free(&rewrite->tip);
    refs_done(&rewrite->origins);
    strings_done(&rewrite->conflicts);
}
