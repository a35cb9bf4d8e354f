#include "git/repo/real_refs.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"
#include "git/repo/git.h"
#include "git/repo/optional.h"

#define COPY "writ-refs"
#define COPIED_FROM "tables"
#define LIST_MAX_BYTES (1 << 20)
#define ROOT_REFS "HEAD", "ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"
#define LINE_FORMAT \
    "--format=%(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end) %(refname)"

bool real_refs_are_tables(const struct checkouts *all)
{
    return all->items[0].admin && checkout_has(all->items[0].admin, REFTABLE_LIST);
}

static int start_git(const struct checkouts *all, const char *admin, struct git *out,
                     struct error *err)
{
    CLEANUP(strings_done) struct strings roots = {0};
    checkouts_roots(all, &roots);
    if (git_init(out, &roots, admin, err) < 0)
        return -1;
    manifest_set_variable(&out->manifest, "GIT_DIR", admin);
    return 0;
}

/* The value that a listing has for a ref outside refs/, or NULL. These come first. */
static char *find_root_ref(struct span listing, const char *name)
{
    for (struct span line, value;
         span_next(&listing, '\n', &line) && span_next(&line, ' ', &value);) {
        if (span_equals(line, name))
            return span_dup(value);
        if (span_starts_with(line, "refs/") && !span_equals(value, "ref:"))
            break;
    }
    return NULL;
}

/* A table gives a ref no time, but HEAD's log has that of a reset, in whole seconds. */
static void date_reset(const struct git *git, int copy)
{
    struct error no_log;
    CLEANUP(string_free) char *entry = NULL;
    int64_t time_s = 0;
    if (git_ask(git,
                GIT_ARGS("log", "-g", "-1", "--no-show-signature", "--date=unix", "--format=%gd%gs",
                         "HEAD"),
                &entry, &no_log) == 0 &&
        entry && text_starts_with(entry, "HEAD@{")) {
        const char *digits = entry + strlen("HEAD@{");
        size_t len = strcspn(digits, "}");
        if (!text_starts_with(digits + len, "}reset:") ||
            !text_to_number((struct span){digits, len}, INT64_MAX, &time_s))
            time_s = 0;
    }
    beneath_set_time(copy, "ORIG_HEAD", (struct timespec){.tv_sec = time_s});
}

static int make_copy(const struct checkouts *all, const char *admin, int copy, struct error *err)
{
    bool is_common = strcmp(admin, all->items[0].admin) == 0;
    CLEANUP(git_done) struct git git = {0};
    CLEANUP(buf_done) struct buf listing = {0};
    CLEANUP(string_free) char *branch = NULL;
    if (start_git(all, admin, &git, err) < 0 ||
        git_run(&git,
                GIT_ARGS("for-each-ref", "--include-root-refs", LINE_FORMAT, ROOT_REFS,
                         is_common ? "refs" : NULL),
                (struct git_io){.output = &listing}, err) < 0 ||
        git_ask(&git, GIT_ARGS("symbolic-ref", "--quiet", "HEAD"), &branch, err) < 0 ||
        beneath_write(copy, "packed-refs", buf_span(&listing), err) < 0)
        return -1;
    for (const char *const *name = GIT_ARGS(ROOT_REFS); *name; name++) {
        CLEANUP(string_free)
        char *value = branch && strcmp(*name, "HEAD") == 0
                          ? xconcat("ref: ", branch)
                          : find_root_ref(buf_span(&listing), *name);
        if (!value)
            beneath_remove(copy, *name);
        else if (beneath_write(copy, *name, span_of(value), err) < 0)
            return -1;
    }
    if (beneath_has(copy, "ORIG_HEAD"))
        date_reset(&git, copy);
    return 0;
}

/* A table's name is never used twice, so the list of them stands for their contents. */
static int update_copy(const struct checkouts *all, const char *admin, const char *path, int copy,
                       struct error *err)
{
    CLEANUP(string_free) char *lock_path = path_join(path, "lock");
    CLEANUP(string_free) char *list_path = path_join(admin, REFTABLE_LIST);
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(buf_done) struct buf list = {0};
    CLEANUP(buf_done) struct buf copied = {0};
    if (file_lock(lock_path, &lock, err) < 0 ||
        file_read(list_path, LIST_MAX_BYTES, &list, err) < 0)
        return -1;
    if (beneath_read(copy, COPIED_FROM, LIST_MAX_BYTES, &copied, err) == 0 &&
        span_equals(buf_span(&copied), buf_text(&list)))
        return 0;
    if (make_copy(all, admin, copy, err) < 0)
        return error_wrap(
            err, "cannot read the refs of %s, whose reftable format takes git 2.45 or later",
            admin);
    return beneath_write(copy, COPIED_FROM, buf_span(&list), err);
}

int real_refs_open(const struct checkouts *all, const char *admin, struct error *err)
{
    if (!real_refs_are_tables(all))
        return directory_open(admin, err);
    const char *holder = all->refs_copy ? all->refs_copy : admin;
    CLEANUP(string_free) char *path = path_join(holder, COPY);
    CLEANUP(fd_close) int top = directory_open(holder, err);
    if (top < 0 || beneath_make_directory(top, COPY, err) < 0)
        return -1;
    CLEANUP(fd_close) int copy = directory_open(path, err);
    return copy < 0 || update_copy(all, admin, path, copy, err) < 0 ? -1 : TAKE_FD(copy);
}

int real_refs_read(const struct checkouts *all, bool (*enter)(const char *path), struct refs *out,
                   struct error *err)
{
    CLEANUP(fd_close) int top = real_refs_open(all, all->items[0].admin, err);
    return top < 0 ? -1 : refs_read(top, enter, out, err);
}

int real_refs_resolve(const struct checkouts *all, const char *name, char **out, struct error *err)
{
    CLEANUP(fd_close) int top = real_refs_open(all, all->items[0].admin, err);
    return top < 0 ? -1 : refs_resolve(top, name, out, err);
}

int real_refs_head(const struct checkouts *all, const char *admin, struct head *out,
                   struct error *err)
{
    CLEANUP(fd_close) int own = real_refs_open(all, admin, err);
    CLEANUP(fd_close) int common = own < 0 ? -1 : real_refs_open(all, all->items[0].admin, err);
    return common < 0 ? -1 : refs_read_head(own, common, out, err);
}

/* With tables, the files are there only so that an old git stops. */
int real_refs_start(const struct checkouts *all, const char *admin, const char *branch,
                    struct error *err)
{
    bool tables = real_refs_are_tables(all);
    CLEANUP(string_free)
    char *head = xconcat("ref: ", tables ? REFS_BRANCHES ".invalid" : branch, "\n");
    CLEANUP(fd_close) int top = directory_open(admin, err);
    if (top < 0 || beneath_write(top, "HEAD", span_of(head), err) < 0)
        return -1;
    if (!tables)
        return 0;
    CLEANUP(git_done) struct git git = {0};
    if (beneath_write(top, "refs/heads", span_of("The refs are in ../reftable.\n"), err) < 0 ||
        beneath_make_directory(top, "reftable", err) < 0 || start_git(all, admin, &git, err) < 0)
        return -1;
    return git_run(&git, GIT_ARGS("symbolic-ref", "HEAD", branch), (struct git_io){0}, err);
}
