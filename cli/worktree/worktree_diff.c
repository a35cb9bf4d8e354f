#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/worktree/repo_context.h"

static const struct flag flags[] = {
    {"--stat", FLAG_SWITCH, NULL, "only how much each file changes"},
    {"--all", FLAG_SWITCH, NULL, "include unpublished commits, and uncommitted and new files"},
    {0},
};

/* Tabs and line breaks are the only controls that reach the terminal. */
static void escape_diff(struct span text, struct buf *out)
{
    size_t start = 0;
    for (size_t at = 0; at <= text.len; at++) {
        if (at < text.len && text.data[at] != '\n' && text.data[at] != '\t')
            continue;
        text_escape(out, (struct span){text.data + start, at - start});
        if (at < text.len)
            buf_add_char(out, text.data[at]);
        start = at + 1;
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    bool for_person = isatty(STDOUT_FILENO) && !arguments_have(arguments, "--json");
    enum diff_form patch = for_person ? DIFF_PATCH : DIFF_BINARY_PATCH;
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(buf_done) struct buf diff = {0};
    if (repo_context_open(arguments, REPO_READ, &repository, err) < 0 ||
        repo_open_worktree(&repository, name, &worktree, err) < 0)
        return -1;
    if (manage_diff(worktree, arguments_have(arguments, "--stat") ? DIFF_STAT : patch,
                    arguments_have(arguments, "--all"), &diff, err) < 0)
        return error_wrap(err, "cannot compare %s", name);

    if (arguments_have(arguments, "--json")) {
        if (memchr(buf_text(&diff), '\0', diff.len))
            return error_set(err, ERR_UNSUPPORTED, "the diff holds a NUL byte; leave out --json");
        CLEANUP(json_free)
        json_t *document =
            json_pack("{s:o, s:o}", "name", json_bytes(name), "diff", json_bytes(buf_text(&diff)));
        output_json(arguments, document);
        return STATUS_DONE;
    }
    CLEANUP(buf_done) struct buf escaped = {0};
    if (for_person)
        escape_diff((struct span){buf_text(&diff), diff.len}, &escaped);
    const struct buf *shown = for_person ? &escaped : &diff;
    fwrite(buf_text(shown), 1, shown->len, stdout);
    return STATUS_DONE;
}

const struct verb verb_worktree_diff = {
    .name = "worktree diff",
    .summary = "Show what a worktree's branch has changed since it left its base",
    .details = "On a terminal, control characters are escaped. A pipe gets the exact patch.\n",
    .examples = "writ worktree diff api --stat\n"
                "writ worktree diff api --all | git apply\n",
    .syntax = {"NAME", 1, 1, .flags = {flags, repo_flags}},
    .run = run,
};
