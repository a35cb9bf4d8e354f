#include "git/private/left_out.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/path.h"
#include "git/private/private.h"
#include "git/repo/beneath.h"
#include "git/repo/config.h"
#include "git/repo/tracked.h"

#define RULES_MAX_BYTES (512 << 20)
#define ADDED_BY_RUNS "\n# Added by runs, and dropped when none is live:\n"

bool left_out_is_sparse(const struct worktree *worktree)
{
    const struct record *record = &worktree->record;
    return record->skipped.count > 0 || (worktree->cache.settings.sparse && record->hidden.count);
}

/* A pattern cannot hold a line break, so `?` stands for one. */
static void add_literal_pattern(struct buf *out, const char *path)
{
    buf_add_char(out, '/');
    for (; *path; path++) {
        if (strchr("\\*?[ ", *path))
            buf_add_char(out, '\\');
        buf_add(out, *path == '\n' || *path == '\r' ? "?" : path, 1);
    }
    buf_add_char(out, '\n');
}

static char *repository_of(const char *relative)
{
    return strchr(relative, '/') && strcmp(path_name(relative), ".git") == 0 ? path_parent(relative)
                                                                             : NULL;
}

/* `git add -A` would take a repository for a submodule, whose commit nobody else has. */
static void add_rule(const struct worktree *worktree, const char *relative, struct tracked *real,
                     struct buf *rules)
{
    CLEANUP(string_free) char *repository = repository_of(relative);
    if (repository && !real->id_bytes)
        tracked_load(worktree->admin, worktree_object_format(worktree), real);
    add_literal_pattern(rules,
                        repository && !tracked_has_below(real, repository) ? repository : relative);
}

/* The guards of live runs change the rules without the worktree's lock. */
static int lock_and_read(const struct worktree *worktree, int top, int *lock, struct buf *rules,
                         struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree->layout.state, "exclude.lock");
    if (file_lock(path, lock, err) < 0)
        return -1;
    struct error ignored;
    if (beneath_read(top, LEFT_OUT_RULES, RULES_MAX_BYTES, rules, &ignored) < 0)
        buf_truncate(rules, 0);
    return 0;
}

static int write_rules(const struct worktree *worktree, bool alone, struct error *err)
{
    const struct record *record = &worktree->record;
    CLEANUP(string_free) char *local = path_join(worktree->common, LEFT_OUT_RULES);
    const char *const sources[] = {worktree->cache.settings.ignore_file, local};
    CLEANUP(buf_done) struct buf rules = {0};
    for (size_t i = 0; i < COUNT(sources); i++) {
        CLEANUP(buf_done) struct buf file = {0};
        if (private_read_optional(sources[i], &file, err) < 0)
            return -1;
        struct span text = document_without_mark(buf_span(&file));
        buf_add(&rules, text.data, text.len);
        buf_add_char(&rules, '\n');
    }
    for (size_t i = 0; i < record->hidden.count; i++)
        add_literal_pattern(&rules, record->hidden.items[i]);
    CLEANUP(tracked_done) struct tracked real = {0};
    for (size_t i = 0; i < record->layered.count; i++)
        add_rule(worktree, record->layered.items[i], &real, &rules);

    CLEANUP(fd_close) int lock = -1;
    CLEANUP(buf_done) struct buf old = {0};
    if (!alone && lock_and_read(worktree, worktree->private_fd, &lock, &old, err) < 0)
        return -1;
    const char *added = strstr(buf_text(&old), ADDED_BY_RUNS);
    buf_add_text(&rules, added ? added : ADDED_BY_RUNS);
    return beneath_write(worktree->private_fd, LEFT_OUT_RULES, buf_span(&rules), err);
}

/* Drops each line that is `rule`, and then appends it if it is `wanted`. */
static void set_rule(const struct worktree *worktree, struct span rule, bool wanted)
{
    struct error ignored;
    CLEANUP(fd_close) int top = open(worktree->private, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(fd_close) int lock = -1;
    CLEANUP(buf_done) struct buf old = {0};
    CLEANUP(buf_done) struct buf rules = {0};
    if (lock_and_read(worktree, top, &lock, &old, &ignored) < 0)
        return;
    struct span rest = buf_span(&old);
    for (struct span line; rest.len > 0 && span_next(&rest, '\n', &line);) {
        if (line.len + 1 == rule.len && memcmp(line.data, rule.data, line.len) == 0)
            continue;
        buf_add(&rules, line.data, line.len);
        buf_add_char(&rules, '\n');
    }
    if (wanted)
        buf_add(&rules, rule.data, rule.len);
    (void)!beneath_write(top, LEFT_OUT_RULES, buf_span(&rules), &ignored);
}

void left_out_add(const struct worktree *worktree, const char *relative)
{
    CLEANUP(tracked_done) struct tracked real = {0};
    CLEANUP(buf_done) struct buf rule = {0};
    add_rule(worktree, relative, &real, &rule);
    set_rule(worktree, buf_span(&rule), true);
}

void left_out_drop(const struct worktree *worktree, const char *relative)
{
    CLEANUP(string_free) char *repository = repository_of(relative);
    CLEANUP(buf_done) struct buf rule = {0};
    add_literal_pattern(&rule, repository ? repository : relative);
    set_rule(worktree, buf_span(&rule), false);
}

/*
 * Git changes only the index entry of a file that a sparse checkout leaves out, so a merge or a
 * rebase gets past one that cannot be written.
 */
static int write_patterns(const struct worktree *worktree, struct error *err)
{
    CLEANUP(string_free) char *real = path_join(worktree->admin, LEFT_OUT_PATTERNS);
    CLEANUP(buf_done) struct buf patterns = {0};
    if (private_read_optional(real, &patterns, err) < 0)
        return -1;
    if (left_out_is_sparse(worktree) && !worktree->cache.settings.sparse) {
        buf_truncate(&patterns, 0);
        buf_add_text(&patterns, "/*");
    }
    if (patterns.len == 0) {
        beneath_remove(worktree->private_fd, LEFT_OUT_PATTERNS);
        return 0;
    }
    for (size_t i = 0; i < worktree->record.hidden.count; i++) {
        buf_add_text(&patterns, "\n!");
        add_literal_pattern(&patterns, worktree->record.hidden.items[i]);
    }
    return beneath_write(worktree->private_fd, LEFT_OUT_PATTERNS, buf_span(&patterns), err);
}

/* A cone cannot leave out one file, and a hidden file has a cover. */
static int write_config(const struct worktree *worktree, struct error *err)
{
    if (!left_out_is_sparse(worktree)) {
        beneath_remove(worktree->private_fd, LEFT_OUT_CONFIG);
        return 0;
    }
    CLEANUP(buf_done) struct buf config = {0};
    config_format(&config, "core.sparsecheckout", "true");
    config_format(&config, "core.sparsecheckoutcone", "false");
    config_format(&config, "index.sparse", "false");
    config_format(&config, "sparse.expectfilesoutsideofpatterns", "true");
    return beneath_write(worktree->private_fd, LEFT_OUT_CONFIG, buf_span(&config), err);
}

int left_out_write(const struct worktree *worktree, bool alone, struct error *err)
{
    if (write_patterns(worktree, err) < 0 || write_config(worktree, err) < 0)
        return -1;
    return write_rules(worktree, alone, err);
}
