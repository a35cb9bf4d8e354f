/*
 * Joins the caller's terminal to the sandbox's. The keyboard is taken only in the foreground, and
 * is made raw only when the command has the screen too, or asks for single keys.
 */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <termios.h>

#include "base/buf.h"
#include "executor/frontend/screen_filter.h"
#include "executor/frontend/screen_modes.h"

struct terminal {
    int master; /* -1 if the command has no terminal, and then every call does nothing */
    int screen;
    bool has_keyboard;
    bool raw;
    struct termios saved;
    struct buf typed; /* not yet taken by the sandbox */
    struct screen_filter filter;
    struct screen_modes modes;
    bool has_left_modes; /* for lines of Writ's own */
    int64_t
        narrow_until_ms; /* or 0: the command is told of a narrower screen, so that it redraws */
};

#define TERMINAL_SOURCES 2

/* Takes over `master`. */
void terminal_attach(struct terminal *terminal, int master);

/* Says what to wait for, and gives the longest time to wait. */
int terminal_watch(struct terminal *terminal, struct pollfd sources[TERMINAL_SOURCES]);
void terminal_relay(struct terminal *terminal, const struct pollfd sources[TERMINAL_SOURCES]);

void terminal_resize(const struct terminal *terminal);

/* Shows what the command has written, and gives the caller's terminal back until the next watch. */
void terminal_release(struct terminal *terminal);

void terminal_done(struct terminal *terminal);
