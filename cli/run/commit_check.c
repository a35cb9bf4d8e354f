#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/own_run.h"
#include "cli/kit/process.h"
#include "cli/kit/verb.h"
#include "client/enclosing_run.h"

#define OUTPUT_MAX_BYTES (1 << 20)

/* Not process_capture, which needs a pidfd, and gVisor has none. */
static int run_git(const char *const words[], struct buf *out, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    CLEANUP(fd_close) int output = ends[0];
    CLEANUP(fd_close) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct process_options options = {"git", (char *const *)words, .log_fd = nowhere,
                                      .output_fd = ends[1]};
    pid_t pid = 0;
    int result = process_start(&options, &pid, err);
    close(ends[1]);
    if (result < 0)
        return -1;
    result = fd_read_all(output, OUTPUT_MAX_BYTES, out, err);
    fd_close(&output);
    int status = 0;
    if (waitpid(pid, &status, 0) < 0)
        return error_errno(err, "cannot learn how it ended");
    return result == 0 && status != 0 ? error_set(err, ERR_SYSTEM, "it failed") : result;
}

/* Appends the pieces of the output. Git has the hook's variables, which name the commit's index. */
static int ask_git(const char *const words[], char separator, struct strings *out,
                   struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    if (run_git(words, &output, err) < 0)
        return error_wrap(err, "git %s", words[1]);
    struct span rest = buf_span(&output);
    for (struct span piece; span_next(&rest, separator, &piece);)
        if (piece.len > 0)
            strings_add_span(out, piece);
    return 0;
}

/* Appends the id of a commit that no ref has. */
static int draft(const char *tree, const struct strings *parents, struct strings *out,
                 struct error *err)
{
    CLEANUP(strings_done) struct strings words = {0};
    STRINGS_ADD(&words, "git", "commit-tree", "--no-gpg-sign", "-m", "Draft", tree);
    for (size_t i = 0; i < parents->count; i++)
        STRINGS_ADD(&words, "-p", parents->items[i]);
    return ask_git((const char *const *)words.items, '\n', out, err);
}

static void add_merge_heads(const char *path, struct strings *parents)
{
    struct error no_merge;
    CLEANUP(buf_done) struct buf text = {0};
    if (file_read(path, OUTPUT_MAX_BYTES, &text, &no_merge) < 0)
        return;
    struct span rest = span_trim(buf_span(&text));
    for (struct span line; span_next(&rest, '\n', &line);)
        strings_add_span(parents, line);
}

/* Git does not tell a hook whether it is amending, so that is drafted too. */
static int draft_commits(struct strings *out, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(strings_done) struct strings parents = {0};
    CLEANUP(strings_done) struct strings grandparents = {0};
    if (ask_git(LIST("git", "write-tree"), '\n', &names, err) < 0 ||
        ask_git(LIST("git", "rev-parse", "--git-path", "MERGE_HEAD"), '\n', &names, err) < 0)
        return -1;
    if (names.count != 2)
        return error_set(err, ERR_SYSTEM, "git named no tree");
    struct error unborn;
    bool may_amend = ask_git(LIST("git", "rev-parse", "HEAD^@"), '\n', &grandparents, &unborn) == 0;
    if (may_amend)
        strings_add(&parents, "HEAD");
    add_merge_heads(names.items[1], &parents);
    if (draft(names.items[0], &parents, out, err) < 0)
        return -1;
    return may_amend && parents.count == 1 ? draft(names.items[0], &grandparents, out, err) : 0;
}

static int inquire(const char *key, const struct strings *names, json_t **reply, struct error *err)
{
    CLEANUP(json_free) json_t *question = json_pack("{s:o}", key, json_from_strings(names));
    json_free(reply);
    return own_run_send("commit", question, NULL, reply, err);
}

static int check(json_t **reply, struct error *err)
{
    CLEANUP(strings_done) struct strings paths = {0};
    CLEANUP(strings_done) struct strings commits = {0};
    struct error unborn;
    if (ask_git(LIST("git", "diff-index", "--cached", "--name-only", "-z", "--no-renames",
                     "--ignore-submodules=none", "HEAD", "--"),
                '\0', &paths, &unborn) == 0) {
        if (inquire("paths", &paths, reply, err) < 0)
            return -1;
        if (!json_is_true(json_object_get(*reply, "doubt")))
            return 0;
    }
    return draft_commits(&commits, err) < 0 ? -1 : inquire("commits", &commits, reply, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (!enclosing_run_exists())
        return error_set(err, ERR_USAGE, "git calls this verb, inside a run");
    CLEANUP(json_free) json_t *reply = NULL;
    if (check(&reply, err) < 0) {
        output_line(stderr, "writ: warning: only publishing will check this commit: %s",
                    err->message);
        return STATUS_DONE;
    }
    CLEANUP(string_free) char *refusal = json_to_bytes(json_object_get(reply, "refusal"));
    CLEANUP(json_free) json_t *document = json_pack("{s:o}", "refusal", json_bytes(refusal));
    if (!output_json(arguments, document) && refusal)
        text_print(stderr, "writ: %s\n", refusal);
    return refusal ? STATUS_REFUSED : STATUS_DONE;
}

const struct verb verb_commit_check = {
    .name = "commit-check",
    .summary = "Tell whether what is staged could be published, inside a run",
    .details = "Git calls this before each commit, and makes none if it exits with 1.\n",
    .examples = "git add -A && writ commit-check\n",
    .run = run,
};
