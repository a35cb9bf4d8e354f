#include "executor/workspace/warm_up.h"

#include <fcntl.h>
#include <stdlib.h>

#include "agents/agent.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/paths/installations.h"
#include "executor/paths/toolchains.h"
#include "executor/workspace/inherit/results.h"
#include "executor/workspace/provision.h"
#include "git/repo/beneath.h"
#include "git/repo/checkout.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"

#define RECORD_FILE "warm-up"
#define INPUT_MAX_BYTES ((size_t)8 << 20)
#define WORD_ENDS " \t\n;&|()<>`'\"/"

/* A workspace has several modules. */
#define LINE                                                                         \
    "go=%s; export GOPROXY=off; \"$go\" list -m -f '{{.Dir}}' | while read -r dir; " \
    "do cd \"$dir\" && " WARM_UP_MODULE("\"$go\"") "; done"

/* The last two choose the Go behind a version manager's shim. */
static const char *const inputs[] = {"go.mod",      "go.sum",      "go.work",
                                     "go.work.sum", ".go-version", ".tool-versions"};

static const char *const compilers[] = {"go",   "make",      "just",         "task",
                                        "mage", "gotestsum", "golangci-lint"};

/* Never one that the repository supplies. */
static char *find_go(const struct worktree_layout *layout)
{
    CLEANUP(strings_done) struct strings entries = {0};
    toolchains_search_path(&entries);
    for (size_t i = 0; i < entries.count; i++) {
        CLEANUP(string_free) char *go = path_join(entries.items[i], "go");
        CLEANUP(string_free) char *real = installations_is_program(go) ? realpath(go, NULL) : NULL;
        if (real && !path_below(layout->root, real) && !path_below_any(&layout->foreign, real))
            return TAKE(go);
    }
    return NULL;
}

static char *make_key(const struct project *project, const char *main, const char *go)
{
    CLEANUP(fd_close) int root = open(main, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_file(&stamp, AT_FDCWD, go);
    stamp_add_list(&stamp, &project->env);
    stamp_add_list(&stamp, &project->deny);
    for (size_t i = 0; i < COUNT(inputs); i++) {
        struct error counts_as_empty;
        CLEANUP(buf_done) struct buf content = {0};
        (void)!beneath_read(root, inputs[i], INPUT_MAX_BYTES, &content, &counts_as_empty);
        stamp_add_text(&stamp, buf_text(&content));
    }
    CLEANUP(string_free) char *digest = stamp_finish(&stamp);
    return xconcat(digest, RESULT_BUILD_CACHES_ONLY);
}

bool warm_up_find(const struct project *project, const struct worktree *worktree,
                  struct warm_up *out)
{
    const struct worktree_layout *layout = worktree_layout(worktree);
    if (project->setup.command || !layout->has_git || !layout->main ||
        (!checkout_has(layout->main, "go.mod") && !checkout_has(layout->main, "go.work")))
        return false;
    CLEANUP(string_free) char *go = find_go(layout);
    if (!go)
        return false;
    CLEANUP(buf_done) struct buf quoted = {0};
    text_shell_quote(&quoted, go);
    out->command = xasprintf(LINE, buf_text(&quoted));
    out->key = make_key(project, layout->main, go);
    return true;
}

static void record(const struct worktree *worktree, const char *key)
{
    struct error it_is_only_slower;
    CLEANUP(string_free) char *path = path_join(worktree_layout(worktree)->state, RECORD_FILE);
    (void)!file_replace(path, span_of(key), FILE_CACHED, &it_is_only_slower);
}

bool warm_up_take(const struct warm_up *warm_up, struct worktree *worktree, const char *writ_home)
{
    struct error none;
    const struct worktree_layout *layout = worktree_layout(worktree);
    CLEANUP(string_free) char *taken = checkout_read_line(layout->state, RECORD_FILE, "");
    if (optional_equal(taken, warm_up->key))
        return true;
    if (!provision_has_result(writ_home, layout->repo, warm_up->key) ||
        provision_adopt_result(worktree, writ_home, warm_up->key, &none) < 0)
        return false;
    record(worktree, warm_up->key);
    return true;
}

bool warm_up_is_due(const struct worktree *worktree)
{
    const struct worktree_layout *layout = worktree_layout(worktree);
    return !optional_equal(layout->root, layout->main) && !checkout_has(layout->state, RECORD_FILE);
}

void warm_up_note_wait(const struct worktree *worktree)
{
    record(worktree, "");
}

static bool may_compile(struct span program)
{
    for (size_t i = 0; i < COUNT(compilers); i++)
        if (span_equals(program, compilers[i]))
            return true;
    for (const struct agent *const *agent = agents; *agent; agent++)
        if (span_equals(program, (*agent)->name))
            return true;
    return false;
}

bool warm_up_serves(const char *text)
{
    for (size_t len; *(text += strspn(text, WORD_ENDS)); text += len) {
        len = strcspn(text, WORD_ENDS);
        if (text[len] != '/' && may_compile((struct span){text, len}))
            return true;
    }
    return false;
}

void warm_up_done(struct warm_up *warm_up)
{
    string_free(&warm_up->command);
    string_free(&warm_up->key);
}
