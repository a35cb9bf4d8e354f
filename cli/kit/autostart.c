#include "cli/kit/autostart.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/kit/process.h"

#define START_TIMEOUT_MS 60000
#define PROBE_INTERVAL_MS 2
#define LOG_EXCERPT_BYTES 1000

static bool answers(struct client *client)
{
    struct error ignored;
    struct client_request request = {.method = "GET", .path = "/healthz"};
    return client_call(client, &request, NULL, &ignored) == 0;
}

char *autostart_find_writd(void)
{
    CLEANUP(string_free) char *self = realpath("/proc/self/exe", NULL);
    CLEANUP(string_free) char *directory = self ? path_parent(self) : NULL;
    CLEANUP(string_free) char *beside = directory ? path_join(directory, "writd") : NULL;
    return beside && access(beside, X_OK) == 0 ? TAKE(beside) : xstrdup("writd");
}

static int start_and_await(struct client *client, const char *home, int log_fd, struct error *err)
{
    CLEANUP(string_free) char *program = autostart_find_writd();
    CLEANUP(string_free) char *variable = xasprintf("WRIT_HOME=%s", home);
    char *words[] = {program, NULL};
    struct process_options options = {program, words, variable, "/", .log_fd = log_fd};
    pid_t server = 0;
    if (process_start(&options, &server, err) < 0)
        return error_set(err, ERR_SYSTEM, "%s; install it beside writ or in PATH", err->message);

    int64_t deadline_ms = clock_steady_ms() + START_TIMEOUT_MS;
    while (!answers(client)) {
        if (waitpid(server, NULL, WNOHANG) != 0)
            return error_set(err, ERR_SYSTEM, "%s exited", program);
        if (clock_timeout_ms(deadline_ms) == 0)
            return error_set(err, ERR_SYSTEM, "%s does not answer", program);
        poll(NULL, 0, PROBE_INTERVAL_MS);
    }
    return 0;
}

/* Through a child that then exits, so that a run's supervisor never waits for the server. */
static void start_as_orphan(struct client *client, const char *home, int log_fd)
{
    pid_t starter = fork();
    if (starter == 0) {
        struct error err;
        if (start_and_await(client, home, log_fd, &err) < 0)
            dprintf(log_fd, "%s\n", err.message);
        _exit(0);
    }
    if (starter < 0)
        dprintf(log_fd, "cannot fork: %m\n");
    while (starter > 0 && waitpid(starter, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static int explain_failure(const char *log, int log_fd, off_t start, struct error *err)
{
    char excerpt[LOG_EXCERPT_BYTES];
    off_t last = lseek(log_fd, 0, SEEK_END) - LOG_EXCERPT_BYTES;
    ssize_t len = pread(log_fd, excerpt, sizeof(excerpt), last > start ? last : start);

    CLEANUP(buf_done) struct buf lines = {0};
    struct span rest = {excerpt, len > 0 ? (size_t)len : 0};
    for (struct span line; span_next(&rest, '\n', &line);)
        buf_printf(&lines, "\n  %.*s", (int)line.len, line.data);
    if (lines.len == 0)
        return error_set(err, ERR_UNREACHABLE,
                         "the server did not start, and could not say why in %s; check its disk, "
                         "or run `writd` to see",
                         log);
    return error_set(err, ERR_UNREACHABLE, "the server did not start; %s says:%s", log,
                     buf_text(&lines));
}

int autostart_server(struct client *client, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ_prepare(&home, err) < 0)
        return error_wrap(err, "no server is running, and none can be started");
    CLEANUP(string_free) char *lock = path_join(home, HOME_START_LOCK);
    CLEANUP(fd_close) int lock_fd = -1;
    if (file_lock(lock, &lock_fd, err) < 0)
        return -1;
    if (answers(client))
        return 0;

    CLEANUP(string_free) char *log = path_join(home, "writd.log");
    CLEANUP(fd_close) int log_fd = open(log, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return error_errno(err, "cannot open %s", log);
    off_t start = lseek(log_fd, 0, SEEK_END);
    client_disconnect(client);
    start_as_orphan(client, home, log_fd);
    return answers(client) ? 0 : explain_failure(log, log_fd, start, err);
}
