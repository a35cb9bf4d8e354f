#include "cli/swarm/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "executor/protocol/outcome.h"

#define TAIL_BYTES 512
#define OTHER_LINES 4U /* the command line, the headings, the footer and the cursor's */
#define ERASE_LINE_END "\033[K"
#define ERASE_BELOW "\033[J"

struct progress progress_open(FILE *stream, const struct worker *workers, size_t count)
{
    const char *terminal = getenv("TERM");
    bool live = isatty(fileno(stream)) && terminal && strcmp(terminal, "dumb") != 0;
    return (struct progress){.workers = workers, .count = count, .stream = stream, .live = live};
}

static const json_t *publish_of(const struct worker *worker)
{
    return json_object_get(worker->reports[STAGE_WORK], "publish");
}

static char *describe_running(const struct worker *worker)
{
    const char *stage = worker->stage == STAGE_CHECK ? "checking" : "running";
    return worker->tries > 1 ? xasprintf("%s (try %" PRId64 ")", stage, worker->tries)
                             : xstrdup(stage);
}

static const char *const verdict_names[] = {
    [VERDICT_RUN_FAILED] = "failed",       [VERDICT_UNCOMMITTED] = "uncommitted",
    [VERDICT_UNPUBLISHED] = "unpublished", [VERDICT_CHECK_FAILED] = "check_failed",
    [VERDICT_SKIPPED] = "skipped",         [VERDICT_CONFLICT] = "conflict",
    [VERDICT_UNCHECKED] = "unchecked",     [VERDICT_SUCCEEDED] = "done",
};

static char *in_words(const char *name)
{
    char *text = xstrdup(name);
    for (char *bar; (bar = strchr(text, '_'));)
        *bar = ' ';
    return text;
}

/* The caller owns the text. */
static char *describe(const struct worker *worker)
{
    if (worker->state != WORKER_ENDED)
        return worker->state == WORKER_QUEUED ? xstrdup("queued") : describe_running(worker);
    if (worker->verdict != VERDICT_RUN_FAILED)
        return in_words(verdict_names[worker->verdict]);
    const char *outcome = json_peek_text(worker->reports[STAGE_WORK], "outcome");
    int64_t status = output_number(worker->reports[STAGE_WORK], "exit");
    if (status == RUN_COMMITS_REFUSED &&
        output_number(worker->reports[STAGE_WORK], "command_exit") != status)
        return xstrdup("commits refused");
    if (strcmp(outcome, "exited") == 0 || strcmp(outcome, "signaled") == 0)
        return xasprintf("failed (%" PRId64 ")", status);
    return in_words(outcome);
}

static void add_status(struct table *table, const struct worker *worker)
{
    CLEANUP(string_free) char *state = describe(worker);
    table_add(table, worker->task->actor);
    table_add(table, state);
    int64_t until_ms = worker->state == WORKER_ENDED ? worker->ended_ms : clock_steady_ms();
    if (worker->pid)
        table_add_duration(table, (until_ms - worker->started_ms) / 1000);
    else
        table_add(table, NULL);
}

/* Colour and cursor sequences would show as noise once escaped. */
static char *without_sequences(const char *text)
{
    struct buf plain = {0};
    while (*text) {
        if (text_starts_with(text, "\033[")) {
            text += 2 + strspn(text + 2, "0123456789;?");
            text += *text != '\0';
        } else {
            buf_add_char(&plain, (char)(*text == '\t' ? ' ' : *text));
            text++;
        }
    }
    return buf_take(&plain);
}

static void add_last_output(struct table *table, const struct worker *worker)
{
    char tail[TAIL_BYTES];
    CLEANUP(fd_close)
    int fd = worker->pid ? open(worker->log, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    ssize_t len = size > 0 ? pread(fd, tail, sizeof(tail), MAX(0, size - TAIL_BYTES)) : 0;

    struct span text = span_trim((struct span){tail, (size_t)MAX(len, 0)});
    size_t start = text.len;
    while (start > 0 && !strchr("\r\n", text.data[start - 1]))
        start--;
    CLEANUP(string_free)
    char *line = span_dup(span_trim((struct span){text.data + start, text.len - start}));
    CLEANUP(string_free) char *plain = without_sequences(line);
    table_add(table, plain);
}

void progress_note(struct progress *progress, const struct worker *worker)
{
    if (progress->live)
        return;
    CLEANUP(string_free) char *state = describe(worker);
    text_print(progress->stream, "%s: %s\n", worker->task->actor, state);
    fflush(progress->stream);
}

static void format_frame(const struct progress *progress, struct winsize size, struct buf *out)
{
    size_t counts[WORKER_ENDED + 1] = {0};
    for (size_t i = 0; i < progress->count; i++)
        counts[progress->workers[i].state]++;

    /* What scrolls off cannot be drawn again, so on a short screen the running ones go first. */
    size_t room = size.ws_row > OTHER_LINES ? size.ws_row - OTHER_LINES : 0;
    size_t spare = room - MIN(room, counts[WORKER_RUNNING]);
    CLEANUP(table_done) struct table table = table_with_headings("WORKER\tSTATE\tTIME\tOUTPUT");
    for (size_t i = 0; i < progress->count && room > 0; i++) {
        const struct worker *worker = &progress->workers[i];
        if (worker->state != WORKER_RUNNING && spare == 0)
            continue;
        spare -= worker->state != WORKER_RUNNING;
        room--;
        add_status(&table, worker);
        add_last_output(&table, worker);
    }
    table_format(&table, size.ws_col - 1U, out);

    CLEANUP(table_done) struct table footer = {.columns = 1};
    table_printf(&footer,
                 "%zu running, %zu queued, %zu ended. Ctrl-C stops them and keeps the work.",
                 counts[WORKER_RUNNING], counts[WORKER_QUEUED], counts[WORKER_ENDED]);
    table_format(&footer, size.ws_col - 1U, out);
}

/* Draws over the last frame in one write, so that nothing flickers. */
static void replace_frame(struct progress *progress, struct span frame)
{
    CLEANUP(buf_done) struct buf out = {0};
    if (progress->lines_drawn > 0)
        buf_printf(&out, "\r\033[%zuA", progress->lines_drawn);
    progress->lines_drawn = 0;
    for (struct span line; span_next(&frame, '\n', &line); progress->lines_drawn++)
        buf_printf(&out, "%.*s" ERASE_LINE_END "\n", (int)line.len, line.data);
    buf_add_text(&out, ERASE_BELOW);
    struct error ignored;
    if (fd_write_all(fileno(progress->stream), buf_span(&out), &ignored) < 0)
        progress->live = false;
}

void progress_draw(struct progress *progress)
{
    if (!progress->live)
        return;
    struct winsize size = {0};
    if (ioctl(fileno(progress->stream), TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    CLEANUP(buf_done) struct buf frame = {0};
    format_frame(progress, size, &frame);
    replace_frame(progress, buf_span(&frame));
}

void progress_clear(struct progress *progress)
{
    if (progress->lines_drawn > 0)
        replace_frame(progress, span_of(""));
}

static void add_work(struct table *table, const struct worker *worker)
{
    const json_t *publish = publish_of(worker);
    const char *status = json_peek_text(publish, "status");
    CLEANUP(strings_done) struct strings branches = {0};
    if (json_peek_text(publish, "branch")[0])
        strings_add(&branches, json_peek_text(publish, "branch"));
    for (void *at = json_object_iter(worker->branches); at;
         at = json_object_iter_next(worker->branches, at))
        strings_add(&branches, json_object_iter_key(at));
    CLEANUP(string_free) char *names = strings_join(&branches, ", ");
    table_add(table, branches.count > 0 ? names : NULL);
    if (status[0] && strcmp(status, "published") != 0 && strcmp(status, "nothing") != 0 &&
        !worker_succeeded(worker))
        table_add(table, "kept in its worktree, unpublished");
    else if (worker->commits > 0)
        table_printf(table, "%zu commit%s published", worker->commits,
                     output_plural(worker->commits));
    else
        table_add(table, NULL);
}

void progress_print_summary(const struct progress *progress, const char *log_directory,
                            bool interrupted)
{
    CLEANUP(table_done)
    struct table table = table_with_headings("WORKER\tOUTCOME\tTIME\tBRANCH\tWORK");
    size_t succeeded = 0;
    for (size_t i = 0; i < progress->count; i++) {
        add_status(&table, &progress->workers[i]);
        add_work(&table, &progress->workers[i]);
        succeeded += worker_succeeded(&progress->workers[i]);
    }
    fputs(progress->live ? "" : "\n", stdout);
    table_print(&table);
    putchar('\n');
    for (size_t i = 0; i < progress->count; i++) {
        const struct worker *worker = &progress->workers[i];
        bool is_plain = interrupted &&
                        !strcmp(json_peek_text(worker->reports[STAGE_WORK], "outcome"), "revoked");
        if (worker->why && !is_plain)
            text_print(stdout, "%s: %s\n", worker->task->actor, worker->why);
    }
    if (interrupted)
        puts("Interrupted. Unfinished work is kept in the workers' worktrees.");
    if (succeeded < progress->count)
        puts("To go on with those that have not succeeded: writ swarm --resume");
    text_print(stdout, "%zu of %zu succeeded. Logs: %s\n", succeeded, progress->count,
               log_directory);
}

json_t *progress_to_json(const struct progress *progress, const char *log_directory)
{
    json_t *workers = json_array();
    for (size_t i = 0; i < progress->count; i++) {
        const struct worker *worker = &progress->workers[i];
        json_t *entry = json_pack("{s:o}", "actor", json_bytes(worker->task->actor));
        json_put(entry, "log", json_bytes(worker->has_log ? worker->log : NULL));
        json_put(entry, "result", json_string(verdict_names[worker->verdict]));
        json_put(entry, "reason", json_bytes(worker->why));
        json_put(entry, "tries", json_integer(worker->tries));
        json_object_set(entry, "check", worker->reports[STAGE_CHECK]);
        json_object_set(entry, "merge", worker->merge);
        json_object_update_missing(entry, worker->reports[STAGE_WORK]);
        json_array_append_new(workers, entry);
    }
    return json_pack("{s:o, s:o}", "workers", workers, "logs", json_bytes(log_directory));
}
