#include "executor/frontend/log_view.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/channel.h"
#include "base/text.h"
#include "executor/frontend/screen_filter.h"

#define LEAVE_KEY '\035' /* Ctrl-] */
#define LAST_LINES 20
#define LAST_BYTES 8192

/* In case the user has no inotify watch to spare. */
#define LOOK_AGAIN_MS 500

struct viewer {
    const struct run_log *log;
    bool has_terminal; /* the run has */
    int changes;
    int signals;
    int keyboard;
    bool is_raw;
    struct termios saved;
    bool has_left;
    struct screen_filter filter;
};

static void viewer_done(struct viewer *viewer)
{
    if (viewer->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &viewer->saved);
    viewer->is_raw = false;
    fd_close(&viewer->changes);
    fd_close(&viewer->signals);
    screen_filter_done(&viewer->filter);
}

/* A pipe or a file gets the exact bytes. */
static int show(struct viewer *viewer, struct span output, struct error *err)
{
    if (!isatty(STDOUT_FILENO))
        return fd_write_all(STDOUT_FILENO, output, err);
    CLEANUP(buf_done) struct buf filtered = {0};
    screen_filter_pass(&viewer->filter, output, &filtered);
    return fd_write_all(STDOUT_FILENO, buf_span(&filtered), err);
}

/* No more than there is now, so that a run which never stops writing cannot keep keys waiting. */
static int show_new(struct viewer *viewer, struct error *err)
{
    int file = viewer->log->file;
    char bytes[65536];
    struct stat status = {0};
    fstat(file, &status);
    for (ssize_t len; lseek(file, 0, SEEK_CUR) < status.st_size &&
                      (len = read(file, bytes, sizeof(bytes))) != 0;) {
        if (len < 0)
            return error_errno(err, "cannot read the log");
        if (show(viewer, (struct span){bytes, (size_t)len}, err) < 0)
            return -1;
    }
    return 0;
}

static void skip_to_last_lines(int file)
{
    char bytes[LAST_BYTES];
    off_t size = lseek(file, 0, SEEK_END);
    off_t from = size > LAST_BYTES ? size - LAST_BYTES : 0;
    ssize_t len = pread(file, bytes, (size_t)(size - from), from);
    off_t start = from;
    for (int lines = 0; len-- > 0 && lines <= LAST_LINES;)
        if (bytes[len] == '\n' && (++lines > LAST_LINES || from > 0))
            start = from + len + 1;
    lseek(file, start, SEEK_SET);
}

static void send_size(const struct viewer *viewer)
{
    struct winsize size;
    if (viewer->has_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        channel_send(viewer->log->socket, "size",
                     json_pack("{s:i, s:i}", "rows", size.ws_row, "columns", size.ws_col));
}

static int take_keyboard(struct viewer *viewer, struct error *err)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (const int *number = (const int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                           SIGWINCH, SIGPIPE, 0};
         *number; number++)
        sigaddset(&caught, *number);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    if ((viewer->signals = signalfd(-1, &caught, SFD_CLOEXEC)) < 0)
        return error_errno(err, "cannot watch for signals");
    send_size(viewer);

    bool is_keyboard = tcgetattr(STDIN_FILENO, &viewer->saved) == 0;
    viewer->keyboard = is_keyboard || viewer->has_terminal ? STDIN_FILENO : -1;
    if (!is_keyboard)
        return 0;
    text_print(stderr, "writ: attached to %s; Ctrl-] leaves it running%s\n",
               json_peek_text(viewer->log->record, "run"),
               viewer->has_terminal ? ""
                                    : ". It reads no keys, since it was started without --tty");
    struct termios modes = viewer->saved;
    if (viewer->has_terminal)
        cfmakeraw(&modes);
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    viewer->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &modes) == 0;
    return 0;
}

static void on_signal(struct viewer *viewer)
{
    struct signalfd_siginfo info;
    if (read(viewer->signals, &info, sizeof(info)) < 0)
        return;
    /* A terminal that closes is no reason to end a run that was started without one. */
    if (info.ssi_signo == SIGHUP || info.ssi_signo == SIGPIPE)
        viewer->has_left = true;
    else if (info.ssi_signo == SIGWINCH)
        send_size(viewer);
    else
        channel_send(viewer->log->socket, "signal",
                     json_pack("{s:i}", "number", (int)info.ssi_signo));
}

static void on_keys(struct viewer *viewer)
{
    unsigned char keys[RUN_LOG_KEYS_BYTES];
    char hex[2 * sizeof(keys) + 1];
    ssize_t len = read(viewer->keyboard, keys, sizeof(keys));
    if (len <= 0) {
        viewer->keyboard = -1;
        return;
    }
    const unsigned char *leave = viewer->is_raw ? memchr(keys, LEAVE_KEY, (size_t)len) : NULL;
    viewer->has_left = leave != NULL;
    sodium_bin2hex(hex, sizeof(hex), keys, (size_t)(leave ? leave - keys : len));
    if (viewer->has_terminal)
        channel_send(viewer->log->socket, "keys", json_pack("{s:s}", "bytes", hex));
}

/* Returns when the run has something to say, or the user has left. */
static int follow(struct viewer *viewer, struct error *err)
{
    char self[FD_PATH_BYTES];
    viewer->changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    inotify_add_watch(viewer->changes, fd_path(viewer->log->file, self), IN_MODIFY);
    while (!viewer->has_left) {
        char events[4096];
        (void)!read(viewer->changes, events, sizeof(events));
        if (show_new(viewer, err) < 0)
            return -1;
        struct pollfd sources[] = {{viewer->log->socket, POLLIN, 0},
                                   {viewer->signals, POLLIN, 0},
                                   {viewer->keyboard, POLLIN, 0},
                                   {viewer->changes, POLLIN, 0}};
        if (poll(sources, COUNT(sources), LOOK_AGAIN_MS) < 0 && errno != EINTR)
            return error_errno(err, "cannot wait for the run");
        if (sources[0].revents)
            break;
        if (sources[1].revents)
            on_signal(viewer);
        if (sources[2].revents)
            on_keys(viewer);
    }
    return 0;
}

static int read_result(const struct run_log *log, struct run_result *out, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    const json_t *result = json_object_get(log->record, "result");
    if (log->socket >= 0 && channel_receive(log->socket, &message, err) == 0)
        result = message.body;
    else if (log->socket >= 0 && err->code == ERR_OVER_BUDGET)
        return -1;
    if (result)
        return run_result_from_json(result, out, err);
    *out = run_result_of(
        &(struct report){.ending = {OUTCOME_ABANDONED, "the run has left no word of its end"}});
    return 0;
}

int log_view_show(const struct run_log *log, enum log_view view, struct run_result *out,
                  struct error *err)
{
    CLEANUP(viewer_done)
    struct viewer viewer = {log, json_is_true(json_object_get(log->record, "terminal")), -1, -1,
                            .keyboard = -1};
    if (view == LOG_PRINT)
        return show_new(&viewer, err);
    if (view == LOG_ATTACH)
        skip_to_last_lines(log->file);
    if (log->socket >= 0 &&
        ((view == LOG_ATTACH && take_keyboard(&viewer, err) < 0) || follow(&viewer, err) < 0))
        return -1;
    if (viewer.has_left)
        return 0;
    return read_result(log, out, err) < 0 ? -1 : show_new(&viewer, err);
}
