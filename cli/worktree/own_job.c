#include "cli/worktree/own_job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/token/mint.h"
#include "executor/run/run.h"

#define TAIL_MAX_BYTES 1200
#define TAIL_MAX_LINES 15

static int mint(struct repo_context *repository, const struct own_job *job, json_t **out,
                struct error *err)
{
    CLEANUP(json_free) json_t *request = job->fields ? json_deep_copy(job->fields) : json_object();
    CLEANUP(strings_done) struct strings denies = {0};
    if (json_get_strings(request, "deny", OPTIONAL, &denies, err) < 0)
        return -1;
    /* Or it would publish what the worker has committed, and was not allowed to. */
    STRINGS_ADD(&denies, "commit:**", "branch:**");
    CLEANUP(string_free) char *only = xconcat("worktree:", job->worktree);
    json_put(request, "actor", json_string(job->actor));
    json_put(request, "repo", json_bytes(repository->path));
    json_put(request, "only", json_bytes(only));
    json_put(request, "deny", json_from_strings(&denies));
    json_put(request, "single_run", json_true());
    mint_request_cover(request, job->timeout_ms);
    if (mint_token(&repository->session, request, out, err) < 0)
        return error_wrap(err, "the token of %s", job->title);
    return 0;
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
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    bool exchanged = exchange_streams(streams);
    if (exchanged)
        *out = run_execute(options, NULL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    exchanged = exchanged && exchange_streams(streams);
    for (size_t i = 0; i < COUNT(streams); i++)
        fd_close(&streams[i]);
    return exchanged ? 0 : error_errno(err, "cannot send output to a log");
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

int own_job_run(struct repo_context *repository, const struct own_job *job, char **log,
                struct error *err)
{
    CLEANUP(json_free) json_t *minted = NULL;
    CLEANUP(string_free) char *logs = path_join(repository->writ_home, RUN_LOGS);
    if (directory_make(logs, err) < 0 || mint(repository, job, &minted, err) < 0)
        return -1;
    string_free(log);
    *log = xconcat(logs, "/", job->actor, "-", json_peek_text(minted, "id"), RUN_LOG);
    CLEANUP(fd_close) int file = open(*log, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    struct run_options options = {.token = json_peek_text(minted, "token"),
                                  .shell = job->line,
                                  .worktree = job->worktree,
                                  .timeout_ms = job->timeout_ms,
                                  .no_setup = job->no_setup,
                                  .is_writs = true,
                                  .ask.never_wait = true};
    CLEANUP(run_result_done) struct run_result result = {0};
    client_disconnect(repository->session.client);
    int started = file < 0 ? error_errno(err, "cannot create %s", *log)
                           : run_into(file, &options, &result, err);
    if (!result.run)
        mint_withdraw(&repository->session, minted, "its run did not start");
    if (started < 0)
        return -1;

    json_int_t status = json_integer_value(json_object_get(result.report, "command_exit"));
    if (result.interrupted)
        return error_set(err, ERR_REVOKED, "%s was interrupted", job->title);
    if (result.ending.outcome == OUTCOME_EXITED && status == 0)
        return 0;
    CLEANUP(buf_done) struct buf tail = {0};
    add_tail(file, &tail);
    return error_set(err, ERR_SYSTEM, "%s failed with status %d%s\n  its log is %s", job->title,
                     status ? (int)status : result.status, buf_text(&tail), *log);
}
