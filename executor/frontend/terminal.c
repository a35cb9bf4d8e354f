#include "executor/frontend/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* Nothing tells a running job that it was brought to the foreground, or that a pager has left. */
#define LOOK_AGAIN_MS 200

/* More than a terminal buffers, so that a command that never stops writing cannot hold us here. */
#define DRAIN_MAX_CHUNKS 32

/* Long enough that a program does not take two changes of size for none. */
#define NARROW_MS 300

enum { MASTER, KEYBOARD };

void terminal_attach(struct terminal *terminal, int master)
{
    terminal->master = master;
    terminal->has_keyboard = master >= 0 && isatty(STDIN_FILENO);
    terminal->screen = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
                       : isatty(STDERR_FILENO) ? STDERR_FILENO
                                               : STDIN_FILENO;
    if (master >= 0)
        fcntl(master, F_SETFL, O_NONBLOCK);
    terminal_resize(terminal);
}

static bool is_foreground(void)
{
    pid_t group = tcgetpgrp(STDIN_FILENO);
    return group < 0 || group == getpgrp(); /* one that is not our own has no background */
}

static bool reads_lines(int fd, struct termios *modes)
{
    return tcgetattr(fd, modes) == 0 && (modes->c_lflag & ICANON);
}

/* Whether the keys are ours to read now. */
static bool take_keyboard(struct terminal *terminal)
{
    if (!terminal->has_keyboard || !is_foreground())
        return false;
    if (terminal->raw)
        return true;

    /* One that is raw already belongs to another program, which will also restore it. */
    struct termios modes;
    bool has_screen = terminal->screen == STDOUT_FILENO;
    if (!reads_lines(STDIN_FILENO, &terminal->saved))
        return has_screen;
    if (has_screen || !reads_lines(terminal->master, &modes)) {
        modes = terminal->saved;
        cfmakeraw(&modes);
        terminal->raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &modes) == 0;
    }
    return true;
}

static void switch_modes(struct terminal *terminal, bool leaves)
{
    if (terminal->has_left_modes == leaves || !is_foreground())
        return;
    terminal->has_left_modes = leaves;
    struct error gone;
    CLEANUP(buf_done) struct buf sequences = {0};
    if (leaves)
        screen_modes_leave(&terminal->modes, &sequences);
    else
        screen_modes_enter(&terminal->modes, &sequences);
    (void)!fd_write_all(terminal->screen, buf_span(&sequences), &gone);
    if (!leaves && screen_modes_are_drawing(&terminal->modes)) {
        terminal->narrow_until_ms = clock_steady_ms() + NARROW_MS;
        terminal_resize(terminal);
    }
}

int terminal_watch(struct terminal *terminal, struct pollfd sources[TERMINAL_SOURCES])
{
    switch_modes(terminal, false);
    if (terminal->narrow_until_ms && terminal->narrow_until_ms <= clock_steady_ms()) {
        terminal->narrow_until_ms = 0;
        terminal_resize(terminal);
    }
    bool ours = terminal->master >= 0 && take_keyboard(terminal);
    bool backlog = terminal->typed.len > 0;
    sources[MASTER] = (struct pollfd){terminal->master, backlog ? POLLIN | POLLOUT : POLLIN, 0};
    sources[KEYBOARD] = (struct pollfd){ours && !backlog ? STDIN_FILENO : -1, POLLIN, 0};
    if (terminal->narrow_until_ms)
        return clock_timeout_ms(terminal->narrow_until_ms);
    return terminal->has_keyboard && !terminal->raw ? LOOK_AGAIN_MS : -1;
}

/* False when there is no more for now. */
static bool show(struct terminal *terminal)
{
    char bytes[16384];
    ssize_t len = read(terminal->master, bytes, sizeof(bytes));
    if (len < 0 && errno != EAGAIN && errno != EINTR)
        fd_close(&terminal->master);
    if (len <= 0)
        return false;
    struct error gone;
    CLEANUP(buf_done) struct buf output = {0};
    screen_filter_pass(&terminal->filter, (struct span){bytes, (size_t)len}, &output);
    switch_modes(terminal, false);
    screen_modes_follow(&terminal->modes, buf_span(&output));
    return fd_write_all(terminal->screen, buf_span(&output), &gone) == 0;
}

static void read_keys(struct terminal *terminal, short events)
{
    char keys[4096];
    ssize_t len = read(STDIN_FILENO, keys, sizeof(keys));
    if (len > 0)
        buf_add(&terminal->typed, keys, (size_t)len);
    else if (len == 0 && !(events & POLLHUP))
        buf_add_char(&terminal->typed, (char)terminal->saved.c_cc[VEOF]);
    else if (len == 0 || (errno != EAGAIN && errno != EINTR))
        terminal->has_keyboard = false;
}

void terminal_relay(struct terminal *terminal, const struct pollfd sources[TERMINAL_SOURCES])
{
    if (sources[MASTER].revents & ~POLLOUT)
        show(terminal);
    if (sources[KEYBOARD].revents)
        read_keys(terminal, sources[KEYBOARD].revents);
    if (terminal->typed.len > 0 && terminal->master >= 0) {
        ssize_t len = write(terminal->master, terminal->typed.data, terminal->typed.len);
        buf_consume(&terminal->typed, len > 0 ? (size_t)len : 0);
    }
}

void terminal_resize(const struct terminal *terminal)
{
    struct winsize size;
    if (terminal->master < 0 || ioctl(terminal->screen, TIOCGWINSZ, &size) < 0)
        return;
    if (terminal->narrow_until_ms && size.ws_col > 1)
        size.ws_col--;
    ioctl(terminal->master, TIOCSWINSZ, &size);
}

void terminal_release(struct terminal *terminal)
{
    for (int i = 0; i < DRAIN_MAX_CHUNKS && terminal->master >= 0 && show(terminal); i++)
        continue;
    switch_modes(terminal, true);
    if (terminal->raw && is_foreground())
        tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->saved);
    terminal->raw = false;
}

void terminal_done(struct terminal *terminal)
{
    terminal_release(terminal);
    fd_close(&terminal->master);
    buf_done(&terminal->typed);
    screen_filter_done(&terminal->filter);
}
