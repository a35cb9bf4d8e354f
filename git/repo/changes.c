#include "git/repo/changes.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

#define COMPARE(from, to) GIT_ARGS("diff-tree", "-r", CHANGES_OPTIONS, from, to, "--")

const char *entry_id(const char *entry)
{
    return strchr(entry, ' ') + 1;
}

bool entry_is_absent(const char *entry)
{
    return text_starts_with(entry, "000000 ");
}

bool entry_is_gitlink(const char *entry)
{
    return text_starts_with(entry, "160000 ");
}

/* For N parents a summary has N colons, N + 1 modes, N + 1 ids and a status. */
static int add_change(struct span summary, struct span path, const char *commit,
                      struct changes *out, struct error *err)
{
    size_t parents = 0;
    while (parents < summary.len && summary.data[parents] == ':')
        parents++;
    CLEANUP(strings_done) struct strings fields = {0};
    struct span rest = {summary.data + parents, summary.len - parents};
    for (struct span field; span_next(&rest, ' ', &field);)
        strings_add_span(&fields, field);
    if (fields.count != 2 * parents + 3 || path.len == 0)
        return error_set(err, ERR_INTERNAL, "git printed a diff that Writ cannot read");
    if (out->count == CHANGES_MAX_COUNT)
        return error_set(err, ERR_TOO_LARGE, "more than %d paths changed", CHANGES_MAX_COUNT);

    char *const *modes = fields.items;
    char *const *ids = modes + parents + 1;
    if (fields.items[fields.count - 1][0] != 'U')
        *APPEND(out->items, out->count) = (struct change){
            .commit = xstrdup_optional(commit),
            .path = span_dup(path),
            .old = xasprintf("%s %s", modes[0], ids[0]),
            .new = xasprintf("%s %s", modes[parents], ids[parents]),
        };
    return 0;
}

int changes_read(const struct git *git, const char *const arguments[], struct span input,
                 struct changes *out, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    if (git_run(git, arguments, (struct git_io){.input = input, .output = &output}, err) < 0)
        return -1;
    const char *commit = NULL;
    struct span rest = buf_span(&output);
    for (struct span piece; span_next(&rest, '\0', &piece);) {
        if (!span_starts_with(piece, ":")) {
            commit = piece.data;
            continue;
        }
        struct span path = {0};
        span_next(&rest, '\0', &path);
        if (add_change(piece, path, commit, out, err) < 0)
            return -1;
    }
    return 0;
}

static int find_empty_tree(const struct git *git, char **out, struct error *err)
{
    if (git_ask(git, GIT_ARGS("hash-object", "-t", "tree", "--stdin"), out, err) < 0)
        return -1;
    return *out ? 0 : error_set(err, ERR_SYSTEM, "git hash-object gave no answer");
}

int changes_between(const struct git *git, const char *from, const char *to, struct changes *out,
                    struct error *err)
{
    CLEANUP(string_free) char *empty = NULL;
    if (!(from && to) && find_empty_tree(git, &empty, err) < 0)
        return -1;
    return changes_read(git, COMPARE(from ? from : empty, to ? to : empty), (struct span){0}, out,
                        err);
}

void changes_start_ahead(const struct git *git, const char *from, const char *to)
{
    if (from && to)
        git_start_ahead(git, COMPARE(from, to));
}

int changes_staged(const struct git *git, const char *commit, struct changes *out,
                   struct error *err)
{
    CLEANUP(string_free) char *empty = NULL;
    if (!commit && find_empty_tree(git, &empty, err) < 0)
        return -1;
    return changes_read(git,
                        GIT_ARGS("diff-index", "--cached", "--ita-invisible-in-index",
                                 CHANGES_OPTIONS, commit ? commit : empty, "--"),
                        (struct span){0}, out, err);
}

void changes_copy(const struct changes *changes, const char *commit, struct changes *out)
{
    for (const struct change *one = changes->items; one < changes->items + changes->count; one++)
        *APPEND(out->items, out->count) = (struct change){
            xstrdup_optional(commit), xstrdup(one->path), xstrdup(one->old), xstrdup(one->new)};
}

void changes_tabulate(const struct changes *changes, struct refs *out)
{
    for (size_t i = 0; i < changes->count; i++)
        refs_add(out, changes->items[i].path, changes->items[i].new);
    refs_sort(out);
}

void changes_done(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        free(changes->items[i].commit);
        free(changes->items[i].path);
        free(changes->items[i].old);
        free(changes->items[i].new);
    }
    free(changes->items);
    *changes = (struct changes){0};
}
