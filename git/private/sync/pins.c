#include "git/private/sync/pins.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "git/private/gc.h"
#include "git/private/runners.h"
#include "git/private/sync/mirror.h"
#include "git/repo/beneath.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"
#include "git/repo/stamp.h"

#define KEEP "refs/writ/keep/"
#define MAX_PINS 1000
#define STASH_LOG_MAX_BYTES (16 << 20)

void pins_format_synced(struct buf *out, const struct worktree *worktree, const char *commit)
{
    buf_printf(out, "update " KEEP "%s/synced %s\n", worktree->id, commit);
}

static bool everywhere(const char *path)
{
    (void)path;
    return true;
}

/* A stash below the top one has no ref, only a line "OLD NEW ..." in this log. */
void pins_list_stashes(int git_directory, struct strings *tips)
{
    CLEANUP(buf_done) struct buf log = {0};
    struct error ignored;
    if (beneath_read(git_directory, "logs/refs/stash", STASH_LOG_MAX_BYTES, &log, &ignored))
        return;
    struct span rest = buf_span(&log);
    for (struct span line, old, new; span_next(&rest, '\n', &line);)
        if (span_next(&line, ' ', &old) && span_next(&line, ' ', &new) && refs_is_object_id(new))
            strings_add_span(tips, new);
}

/* The private tips that are not simply copies of real ones. */
static int find_work(const struct worktree *worktree, const struct refs *shown, const char *head,
                     struct strings *tips, struct error *err)
{
    CLEANUP(refs_done) struct refs private = {0};
    if (head)
        refs_add(&private, "HEAD", head);
    if (refs_read(worktree->private_fd, everywhere, &private, err) < 0)
        return -1;
    for (size_t i = 0; i < private.count; i++) {
        const struct ref *ref = &private.items[i];
        if (refs_is_object_id(span_of(ref->value)) &&
            !optional_equal(ref->value, refs_get(shown, ref->name)) &&
            !optional_equal(ref->value, worktree->record.synced))
            strings_add(tips, ref->value);
    }
    pins_list_stashes(worktree->private_fd, tips);
    strings_sort_unique(tips);
    return 0;
}

static int find_pinned(const struct worktree *worktree, const char *prefix, struct strings *out,
                       struct error *err)
{
    CLEANUP(refs_done) struct refs real = {0};
    if (real_refs_read(&worktree->checkouts, everywhere, &real, err) < 0)
        return -1;
    for (size_t i = 0; i < real.count; i++) {
        const struct ref *ref = &real.items[i];
        if (text_starts_with(ref->name, prefix) && !strcmp(ref->name + strlen(prefix), ref->value))
            strings_add(out, ref->value);
    }
    return 0;
}

/* Lists the tips, the objects that only they reach, and the commits where they join the rest. */
static int list_needed(const struct worktree *worktree, const struct strings *tips,
                       const struct refs *shown, const struct strings *pinned, struct buf *out,
                       struct error *err)
{
    CLEANUP(buf_done) struct buf revisions = {0};
    for (size_t i = 0; i < tips->count; i++)
        buf_printf(&revisions, "%s\n", tips->items[i]);
    buf_add(out, revisions.data, revisions.len);
    for (size_t i = 0; i < shown->count; i++)
        if (refs_is_object_id(span_of(shown->items[i].value)))
            buf_printf(&revisions, "^%s\n", shown->items[i].value);
    for (size_t i = 0; i < pinned->count; i++)
        buf_printf(&revisions, "^%s\n", pinned->items[i]);
    if (worktree->record.synced)
        buf_printf(&revisions, "^%s\n", worktree->record.synced);

    CLEANUP(git_done) struct git helper = {0};
    CLEANUP(buf_done) struct buf listing = {0};
    if (runner_helper(worktree, MOUNT_READ, &helper, err) < 0 ||
        git_run(&helper,
                GIT_ARGS("rev-list", "--ignore-missing", "--objects", "--no-object-names",
                         "--missing=allow-any", "--boundary", "--stdin"),
                (struct git_io){.input = buf_span(&revisions), .output = &listing}, err) < 0)
        return -1;
    struct span rest = buf_span(&listing);
    for (struct span line; span_next(&rest, '\n', &line);) {
        if (span_starts_with(line, "-"))
            line = (struct span){line.data + 1, line.len - 1};
        if (refs_is_object_id(line))
            buf_printf(out, "%.*s\n", (int)line.len, line.data);
    }
    return 0;
}

/* Those that the real repository has are the borrowed ones. */
static int format_borrowed(const struct worktree *worktree, const char *prefix, struct span needed,
                           struct strings *pinned, struct buf *commands, struct error *err)
{
    CLEANUP(buf_done) struct buf answers = {0};
    CLEANUP(git_done) struct git git = {0};
    if (runner_objects(worktree, &git, err) < 0 ||
        git_run(&git, GIT_ARGS("cat-file", "--batch-check=%(objectname)"),
                (struct git_io){.input = needed, .output = &answers}, err) < 0)
        return -1;
    struct span rest = buf_span(&answers);
    for (struct span line; pinned->count < MAX_PINS && span_next(&rest, '\n', &line);) {
        CLEANUP(string_free) char *id = span_dup(line);
        if (!refs_is_object_id(line) || optional_equal(id, worktree->record.synced) ||
            strings_contain(pinned, id))
            continue;
        buf_printf(commands, "update %s%s %s\n", prefix, id, id);
        strings_add(pinned, id);
    }
    return 0;
}

static int pin(const struct worktree *worktree, const struct strings *tips,
               const struct refs *shown, struct error *err)
{
    CLEANUP(string_free) char *prefix = xasprintf(KEEP "%s/", worktree->id);
    CLEANUP(strings_done) struct strings pinned = {0};
    if (find_pinned(worktree, prefix, &pinned, err) < 0)
        return -1;
    if (tips->count == 0 && pinned.count == 0)
        return 0;

    CLEANUP(git_done) struct git host = {0};
    CLEANUP(buf_done) struct buf needed = {0};
    CLEANUP(buf_done) struct buf commands = {0};
    if (runner_host(worktree, &host, err) < 0)
        return -1;
    if (tips->count == 0)
        for (size_t i = 0; i < pinned.count; i++)
            buf_printf(&commands, "delete %s%s\n", prefix, pinned.items[i]);
    else if (list_needed(worktree, tips, shown, &pinned, &needed, err) < 0 ||
             format_borrowed(worktree, prefix, buf_span(&needed), &pinned, &commands, err) < 0)
        return -1;
    if (commands.len == 0)
        return 0;
    return git_run(&host, GIT_ARGS("update-ref", "--stdin"),
                   (struct git_io){.input = buf_span(&commands)}, err);
}

static int pin_if_changed(struct worktree *worktree, const char *head, struct error *err)
{
    CLEANUP(refs_done) struct refs shown = {0};
    CLEANUP(strings_done) struct strings tips = {0};
    if (refs_read_packed(worktree->state_fd, MIRROR_SHOWN, &shown, err) < 0)
        return -1;
    refs_sort(&shown);
    if (find_work(worktree, &shown, head, &tips, err) < 0)
        return -1;

    /* The synced commit's pin moves on, so work that stood on it needs another. */
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_list(&stamp, &tips);
    stamp_add_text(&stamp, tips.count ? worktree->record.synced : NULL);
    CLEANUP(string_free) char *work = stamp_finish(&stamp);
    if (optional_equal(work, worktree->cache.pinned_work))
        return 0;
    /* A ref that vanishes while git lists them fails its repack, so these go at the next change. */
    if (tips.count == 0 && gc_activity(worktree) != GC_IDLE)
        return 0;
    if (pin(worktree, &tips, &shown, err) < 0)
        return -1;
    state_remember(worktree, &worktree->cache.pinned_work, work);
    return 0;
}

/* Copies of real refs are packed, so the few loose ones tell whether to look further. */
static int update(struct worktree *worktree, struct error *err)
{
    int top = worktree->private_fd;
    CLEANUP(refs_done) struct refs loose = {0};
    CLEANUP(head_done) struct head head = {0};
    if (refs_read_loose(top, everywhere, &loose, err) < 0 ||
        (refs_read_head(top, top, &head, err) < 0 && err->code != ERR_NOT_FOUND))
        return -1;
    CLEANUP(buf_done) struct buf text = {0};
    refs_format(&text, &loose);
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add(&stamp, buf_span(&text));
    stamp_add_text(&stamp, head.commit);
    stamp_add_text(&stamp, worktree->record.synced);
    stamp_add_private(&stamp, top, "packed-refs");
    CLEANUP(string_free) char *current = stamp_finish(&stamp);
    if (optional_equal(current, worktree->cache.pins_stamp))
        return 0;
    state_remember(worktree, &worktree->cache.pins_stamp, current);
    return pin_if_changed(worktree, head.branch ? NULL : head.commit, err);
}

void pins_update(struct worktree *worktree)
{
    struct error err;
    if (!worktree->top && update(worktree, &err) < 0)
        state_notice(worktree, "unpublished work is not protected from `git gc` on the host: %s",
                     err.message);
}
