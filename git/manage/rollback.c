#include "git/manage/rollback.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/private/sync/index.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"

/* The note is "OLD NEW FROM TO". The pack has those two trees, unless they are the commits'. */
#define NOTE "carrying"
#define PACK "carrying.pack"
#define FILE_MAX_BYTES (512 << 20)

enum { OLD, NEW, FROM, TO, NOTED };

/* A file that is written over can hold the only copy of the user's changes. */
static int pack_trees(const struct file_update *update, const char *path, struct error *err)
{
    CLEANUP(fd_close) int pack = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CLEANUP(string_free)
    char *range = xasprintf("%s\n%s\n^%s^{tree}\n^%s^{tree}\n", update->from, update->to,
                            update->old, update->new);
    if (pack < 0)
        return error_errno(err, "cannot create %s", path);
    if (git_run(&update->scratch.git, GIT_ARGS("pack-objects", "--quiet", "--revs", "--stdout"),
                (struct git_io){.input = span_of(range), .output_fd = &pack}, err) < 0)
        return -1;
    return fsync(pack) < 0 ? error_errno(err, "cannot write %s", path) : 0;
}

int rollback_note(const struct file_update *update, struct error *err)
{
    const char *state = update->scratch.worktree->layout.state;
    CLEANUP(string_free) char *pack = path_join(state, PACK);
    CLEANUP(string_free) char *path = path_join(state, NOTE);
    CLEANUP(string_free)
    char *note = xasprintf("%s %s %s %s\n", update->old, update->new,
                           update->meets_local ? update->from : update->old,
                           update->meets_local ? update->to : update->new);
    if (update->meets_local && pack_trees(update, pack, err) < 0)
        return -1;
    return file_replace(path, span_of(note), FILE_DURABLE, err);
}

void rollback_forget(const struct worktree *worktree)
{
    for (const char *const *name = LIST(NOTE, PACK); *name; name++) {
        CLEANUP(string_free) char *path = path_join(worktree->layout.state, *name);
        unlink(path);
    }
}

bool rollback_is_due(const struct worktree *worktree)
{
    return checkout_has(worktree->layout.state, NOTE);
}

static void move_change(struct change *change, struct changes *out)
{
    *APPEND(out->items, out->count) = *change;
    *change = (struct change){0};
}

/* Appends the changes between two trees to paths that are not in `settled`. */
static int list_open(const struct git *git, const char *from, const char *to,
                     const struct refs *settled, struct changes *out, struct error *err)
{
    CLEANUP(changes_done) struct changes all = {0};
    if (changes_between(git, from, to, &all, err) < 0)
        return -1;
    for (struct change *change = all.items; change < all.items + all.count; change++)
        if (!refs_get(settled, change->path))
            move_change(change, out);
    return 0;
}

/* Such a file holds nothing of the user's. */
static int is_cut_short(const struct scratch_git *scratch, const struct change *change, bool *out,
                        struct error *err)
{
    struct error is_no_file;
    CLEANUP(buf_done) struct buf written = {0};
    CLEANUP(buf_done) struct buf whole = {0};
    CLEANUP(string_free) char *path = path_join(scratch->worktree->layout.root, change->path);
    CLEANUP(string_free) char *option = xconcat("--path=", change->path);
    if (!span_starts_with(span_of(change->new), "100") ||
        beneath_read_path(path, FILE_MAX_BYTES, &written, &is_no_file) < 0)
        return 0;
    if (git_run(&scratch->git, GIT_ARGS("cat-file", "--filters", option, entry_id(change->new)),
                (struct git_io){.output = &whole}, err) < 0)
        return -1;
    *out =
        written.len <= whole.len && memcmp(buf_text(&written), buf_text(&whole), written.len) == 0;
    return 0;
}

/* Appends a line for `update-index --index-info` for each file that the update has touched. */
static int list_written(const struct file_update *update, const char *from, struct buf *out,
                        struct error *err)
{
    CLEANUP(changes_done) struct changes differences = {0};
    CLEANUP(refs_done) struct refs present = {0};
    if (changes_between(&update->scratch.git, from, update->from, &differences, err) < 0)
        return -1;
    changes_tabulate(&differences, &present);
    for (size_t i = 0; i < update->moved.count; i++) {
        const struct change *change = &update->moved.items[i];
        const char *entry = refs_get(&present, change->path);
        bool is_ours = entry && (entry_is_absent(entry) || strcmp(entry, change->new) == 0);
        if (entry && !is_ours && is_cut_short(&update->scratch, change, &is_ours, err) < 0)
            return -1;
        if (is_ours)
            buf_printf(out, "%s\t%s%c", change->old, change->path, '\0');
    }
    return 0;
}

/* The second snapshot gives the index the files as they are again, which read-tree starts from. */
static int put_files_back(struct file_update *update, const char *from, struct error *err)
{
    const struct git *git = &update->scratch.git;
    CLEANUP(strings_done) struct strings untouched = {0};
    CLEANUP(buf_done) struct buf entries = {0};
    if (file_update_snapshot(update, &untouched, err) < 0 ||
        list_written(update, from, &entries, err) < 0)
        return -1;
    if (entries.len == 0)
        return 0;
    if (git_run(git, GIT_ARGS("update-index", "-z", "--index-info"),
                (struct git_io){.input = buf_span(&entries)}, err) < 0 ||
        git_ask(git, GIT_ARGS("write-tree"), &update->to, err) < 0 ||
        file_update_snapshot(update, &untouched, err) < 0)
        return -1;
    return file_update_apply(update, err);
}

static int put_index_back(const struct worktree *worktree, const struct git *host, const char *head,
                          char *const noted[], const struct refs *settled, struct error *err)
{
    CLEANUP(changes_done) struct changes staged = {0};
    CLEANUP(changes_done) struct changes back = {0};
    CLEANUP(refs_done) struct refs entries = {0};
    if (changes_staged(host, head, &staged, err) < 0 ||
        list_open(host, noted[NEW], noted[OLD], settled, &back, err) < 0)
        return -1;
    changes_tabulate(&staged, &entries);
    CLEANUP(changes_done) struct changes ours = {0};
    for (struct change *change = back.items; change < back.items + back.count; change++)
        if (optional_equal(refs_get(&entries, change->path), change->old))
            move_change(change, &ours);
    return index_apply(worktree, host, &ours, err);
}

static int roll_back(const struct worktree *worktree, const struct git *host, const char *head,
                     char *const noted[], struct error *err)
{
    CLEANUP(changes_done) struct changes committed = {0};
    CLEANUP(refs_done) struct refs settled = {0};
    CLEANUP(file_update_done) struct file_update update = {.scratch.arriving = head};
    CLEANUP(string_free) char *path = path_join(worktree->layout.state, PACK);
    CLEANUP(fd_close) int pack = open(path, O_RDONLY | O_CLOEXEC);
    const struct git *git = &update.scratch.git;
    if (changes_between(host, noted[OLD], head, &committed, err) < 0)
        return -1;
    changes_tabulate(&committed, &settled);
    if (scratch_git_open(worktree, MOUNT_WRITE, head, &update.scratch, err) < 0 ||
        (strcmp(noted[FROM], noted[OLD]) != 0 &&
         git_run(git, GIT_ARGS("unpack-objects", "-q"), (struct git_io){.input_fd = &pack}, err) <
             0) ||
        list_open(git, noted[FROM], noted[TO], &settled, &update.moved, err) < 0 ||
        put_files_back(&update, noted[FROM], err) < 0)
        return -1;
    return put_index_back(worktree, host, head, noted, &settled, err);
}

int rollback_run(const struct worktree *worktree, const struct git *host, const char *head,
                 struct error *err)
{
    CLEANUP(string_free) char *note = checkout_read_line(worktree->layout.state, NOTE, "");
    CLEANUP(strings_done) struct strings noted = {0};
    struct span rest = span_of(note ? note : "");
    for (struct span id; span_next(&rest, ' ', &id) && refs_is_object_id(id);)
        strings_add_span(&noted, id);

    /* No ref holds a commit that never landed, so git may have pruned it. */
    bool is_lost = noted.count != NOTED || !head;
    for (size_t i = OLD; i <= NEW && !is_lost; i++)
        if (git_run(host, GIT_ARGS("cat-file", "-e", noted.items[i]),
                    (struct git_io){.said_no = &is_lost}, err) < 0)
            return -1;
    if (!is_lost && roll_back(worktree, host, head, noted.items, err) < 0)
        return error_wrap(err, "the files of an unfinished merge or update cannot be put back");
    rollback_forget(worktree);
    return 0;
}
