#include "git/publish/faults.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define SHOWN_FAULTS 10
#define SHOWN_PATHS 50

void faults_add(struct faults *faults, const char *commit, const char *path, const char *reason)
{
    *APPEND(faults->items, faults->count) =
        (struct fault){xstrdup_optional(commit), xstrdup(path), xstrdup(reason)};
}

static void explain_unstaging(const struct strings *paths, struct buf *message)
{
    buf_add_text(message, "git --literal-pathspecs reset -q --");
    CLEANUP(buf_done) struct buf words = {0};
    for (size_t i = 0; i < paths->count && i < SHOWN_PATHS; i++) {
        buf_add_char(&words, ' ');
        text_shell_quote(&words, paths->items[i]);
    }
    text_escape(message, buf_span(&words));
    buf_printf(message, "%s && git commit", paths->count > SHOWN_PATHS ? " AND-THE-OTHERS" : "");
}

static void explain_redoing(const struct faults *faults, const struct strings *paths,
                            struct buf *message)
{
    if (faults->anchor)
        buf_printf(message, "git reset --soft %.12s && ", faults->anchor);
    else
        buf_add_text(message, "git update-ref -d HEAD && ");
    explain_unstaging(paths, message);
}

/* With `is_made` false, the tip has no id that the worker has seen. */
static void list_faults(const struct faults *faults, const char *tip, bool is_made,
                        struct strings *commits, struct strings *paths, struct buf *message)
{
    for (size_t i = 0; i < faults->count; i++) {
        const struct fault *fault = &faults->items[i];
        const char *commit = fault->commit ? fault->commit : tip;
        bool has_id = is_made || strcmp(commit, tip) != 0;
        if (has_id)
            strings_add(commits, commit);
        strings_add(paths, fault->path);
        if (i >= SHOWN_FAULTS)
            continue;
        buf_printf(message, "\n  %.12s changes ", has_id ? commit : "it");
        text_escape(message, span_of(fault->path));
        buf_add_text(message, "\n    ");
        text_escape(message, span_of(fault->reason));
    }
    if (faults->count > SHOWN_FAULTS)
        buf_printf(message, "\n  and %zu more%s", faults->count - SHOWN_FAULTS,
                   is_made ? ", which --report lists" : "");
    strings_sort_unique(commits);
    strings_sort_unique(paths);
}

void faults_explain(const struct faults *faults, const char *tip, struct publish_result *result,
                    struct buf *message)
{
    list_faults(faults, tip, true, &result->commits, &result->paths, message);
    buf_add_text(message,
                 "\n  the work is kept; to commit the rest, in a run in this worktree:\n    ");
    explain_redoing(faults, &result->paths, message);
}

void faults_explain_unmade(const struct faults *faults, const char *tip, bool is_merge,
                           struct buf *message)
{
    CLEANUP(strings_done) struct strings commits = {0};
    CLEANUP(strings_done) struct strings paths = {0};
    list_faults(faults, tip, false, &commits, &paths, message);
    if (is_merge) {
        buf_add_text(message, "\n  to give up the merge:\n    git merge --abort");
        return;
    }
    buf_add_text(message, "\n  your changes are kept; to commit the rest, stage it and run:\n    ");
    if (commits.count > 0)
        explain_redoing(faults, &paths, message);
    else
        explain_unstaging(&paths, message);
}

void faults_done(struct faults *faults)
{
    for (size_t i = 0; i < faults->count; i++) {
        free(faults->items[i].commit);
        free(faults->items[i].path);
        free(faults->items[i].reason);
    }
    free(faults->items);
    free(faults->anchor);
    *faults = (struct faults){0};
}
