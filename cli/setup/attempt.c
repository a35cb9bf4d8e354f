#include "cli/setup/attempt.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/mint.h"
#include "executor/run/run.h"

#define ACTOR "setup"
#define SIGNALED_STATUS 128
#define TAIL_MAX_BYTES 1200
#define TAIL_MAX_LINES 15

/* Its rights go in as a repository's defaults, so that they are cut and not refused. */
static int mint(struct desk *desk, const struct project *project, const char *worktree,
                const json_t *restrictions, json_t **out, struct error *err)
{
    CLEANUP(json_free)
    json_t *request = restrictions ? json_deep_copy(restrictions) : json_object();
    CLEANUP(strings_done) struct strings denies = {0};
    if (json_get_strings(request, "deny", OPTIONAL, &denies, err) < 0)
        return -1;
    /* Or it would publish what the worker has committed, and was not allowed to. */
    STRINGS_ADD(&denies, "commit:**", "branch:**");
    CLEANUP(string_free) char *only = xconcat("worktree:", worktree);
    json_put(request, "actor", json_string(ACTOR));
    json_put(request, "repo", json_bytes(desk->repo));
    json_put(request, "only", json_bytes(only));
    json_put(request, "deny", json_from_strings(&denies));
    json_put(request, "single_run", json_true());
    json_put(request, "project",
             json_pack("{s:o}", "allow", json_from_strings(&project->setup.allow)));
    return mint_token(&desk->session, request, out, err) < 0 ? error_wrap(err, "the token of setup")
                                                             : 0;
}

/* Exchanges the standard streams with these, so a second call puts them back. */
static bool exchange_streams(int streams[3])
{
    fflush(NULL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        CLEANUP(fd_close) int incoming = streams[fd];
        streams[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (streams[fd] < 0 || dup2(incoming, fd) < 0)
            return false;
    }
    return true;
}

static int run_into(int log, const struct run_options *options, struct run_result *out,
                    struct error *err)
{
    int streams[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), fcntl(log, F_DUPFD_CLOEXEC, 0),
                     fcntl(log, F_DUPFD_CLOEXEC, 0)};
    bool exchanged = exchange_streams(streams);
    if (exchanged)
        *out = run_execute(options, NULL);
    exchanged = exchanged && exchange_streams(streams);
    for (size_t i = 0; i < COUNT(streams); i++)
        fd_close(&streams[i]);
    return exchanged ? 0 : error_errno(err, "cannot send the output of setup to its log");
}

/* Indented, and escaped already so that a line cannot grow past its room later. */
static void add_tail(int log, struct buf *out)
{
    char bytes[TAIL_MAX_BYTES];
    off_t size = lseek(log, 0, SEEK_END);
    ssize_t len = pread(log, bytes, sizeof(bytes), MAX(size - (off_t)sizeof(bytes), 0));
    struct span rest = span_trim((struct span){bytes, (size_t)MAX(len, 0)});
    CLEANUP(strings_done) struct strings lines = {0};
    for (struct span line; span_next(&rest, '\n', &line);) {
        struct buf shown = {0};
        buf_add_text(&shown, "\n  | ");
        text_escape(&shown, span_trim(line));
        buf_truncate(&shown, MIN(shown.len, TAIL_MAX_BYTES));
        strings_adopt(&lines, buf_take(&shown));
    }
    size_t first = lines.count;
    for (size_t room = TAIL_MAX_BYTES; first > 0 && lines.count - first < TAIL_MAX_LINES &&
                                       strlen(lines.items[first - 1]) <= room;)
        room -= strlen(lines.items[--first]);
    for (size_t i = first; i < lines.count; i++)
        buf_add_text(out, lines.items[i]);
}

int attempt_run(struct desk *desk, const struct project *project, const char *worktree,
                const json_t *restrictions, int64_t timeout_ms, struct error *err)
{
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(string_free) char *logs = path_join(desk->writ_home, "logs");
    if (directory_make(logs, err) < 0 ||
        mint(desk, project, worktree, restrictions, &minted, err) < 0)
        return -1;
    CLEANUP(string_free)
    char *path = xasprintf("%s/setup-%s.log", logs, json_peek_text(minted, "id"));
    CLEANUP(fd_close) int log = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    struct run_options options = {.token = json_peek_text(minted, "token"),
                                  .shell = project->setup.command,
                                  .worktree = worktree,
                                  .timeout_ms = timeout_ms,
                                  .no_setup = true,
                                  .is_setup = true,
                                  .ask.never_wait = true};
    CLEANUP(run_result_done) struct run_result result = {0};
    client_disconnect(desk->session.client);
    int started = log < 0 ? error_errno(err, "cannot create %s", path)
                          : run_into(log, &options, &result, err);
    if (!result.run)
        mint_withdraw(&desk->session, minted, "its run did not start");
    if (started < 0)
        return -1;

    enum outcome outcome = result.ending.outcome;
    json_int_t status = json_integer_value(json_object_get(result.report, "command_exit"));
    if (outcome == OUTCOME_EXITED && status == 0)
        return 0;
    CLEANUP(buf_done) struct buf tail = {0};
    add_tail(log, &tail);
    bool was_stopped = result.status > SIGNALED_STATUS || outcome == OUTCOME_ABANDONED;
    return error_set(err, was_stopped ? ERR_REVOKED : ERR_SYSTEM,
                     "setup failed with status %d: %.200s%s\n  its log is %s", result.status,
                     project->setup.command, buf_text(&tail), path);
}
