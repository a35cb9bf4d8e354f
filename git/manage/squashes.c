#include "git/manage/squashes.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/history.h"

/* "TIP SQUASH", and then the pair before it, since the newer squash may never have landed. */
#define NOTE "writ-squashed"

enum { TIP, SQUASH, PAIR };

/* Git may have pruned either commit. */
static int has_landed(const struct git *git, const char *base, char *const pair[], bool *out,
                      struct error *err)
{
    bool said_no = false;
    const struct git_io io = {.said_no = &said_no};
    for (size_t i = 0; i < PAIR && !said_no; i++)
        if (git_run(git, GIT_ARGS("cat-file", "-e", pair[i]), io, err) < 0)
            return -1;
    if (!said_no &&
        git_run(git, GIT_ARGS("merge-base", "--is-ancestor", pair[SQUASH], base), io, err) < 0)
        return -1;
    *out = !said_no;
    return 0;
}

/* Appends the latest pair whose squash `base` has, if there is one. */
static int find_landed(const struct worktree *worktree, const struct git *git, const char *base,
                       struct strings *out, struct error *err)
{
    CLEANUP(string_free) char *note = checkout_read_line(worktree->admin, NOTE, "");
    CLEANUP(strings_done) struct strings ids = {0};
    struct span rest = span_of(note ? note : "");
    for (struct span id; span_next(&rest, ' ', &id) && refs_is_object_id(id);)
        strings_add_span(&ids, id);
    bool found = false;
    for (size_t i = 0; i + PAIR <= ids.count && !found; i += PAIR) {
        if (has_landed(git, base, &ids.items[i], &found, err) < 0)
            return -1;
        if (found)
            STRINGS_ADD(out, ids.items[i + TIP], ids.items[i + SQUASH]);
    }
    return 0;
}

int squashes_note(const struct worktree *worktree, const struct git *git, const char *base,
                  const char *tip, const char *squash, struct error *err)
{
    CLEANUP(strings_done) struct strings ids = {0};
    STRINGS_ADD(&ids, tip, squash);
    if (find_landed(worktree, git, base, &ids, err) < 0)
        return -1;
    CLEANUP(string_free) char *note = strings_join(&ids, " ");
    CLEANUP(string_free) char *path = path_join(worktree->admin, NOTE);
    return file_replace(path, span_of(note), FILE_DURABLE, err);
}

int squashes_stand_in(const struct worktree *worktree, const struct git *git, const char *base,
                      char **out, struct error *err)
{
    CLEANUP(strings_done) struct strings pair = {0};
    CLEANUP(string_free) char *tree = NULL;
    if (find_landed(worktree, git, base, &pair, err) < 0)
        return -1;
    if (pair.count == 0) {
        *out = xstrdup(base);
        return 0;
    }
    return history_tree_of(git, base, &tree, err) < 0
               ? -1
               : history_graft(git, tree, base, pair.items[TIP], out, err);
}

int squashes_is_absorbed(const struct worktree *worktree, const struct git *git, const char *base,
                         const char *tip, bool *out, struct error *err)
{
    CLEANUP(string_free) char *stand_in = NULL;
    return squashes_stand_in(worktree, git, base, &stand_in, err) < 0
               ? -1
               : history_is_absorbed(git, stand_in, tip, out, err);
}
